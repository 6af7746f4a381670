"""Databases that hold a project's working files: for `dev`, `test` and `uses`."""
