"""Throwaway databases, and what runs on them: `dev`, `rehearse`, and the database of `test`."""
