"""Send DDL to a server that is in use, or into a script."""
