"""Tests of routines, written in SQL or Python, and run by pytest."""
