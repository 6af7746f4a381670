"""Reaching a server: targets, options, TLS, the login, and the session that sends SQL."""
