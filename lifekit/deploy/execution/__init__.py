"""Carry out a plan, on a server or into a script."""
