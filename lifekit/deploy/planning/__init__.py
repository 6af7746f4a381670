"""Deciding what a run does, and whether it may."""
