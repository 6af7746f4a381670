"""A project's history, and the way from one revision to another. Nothing here asks a server."""
