"""Run a command on one target or on many."""
