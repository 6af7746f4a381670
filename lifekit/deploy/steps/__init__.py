"""Run a revision's step files and op calls, so that a rerun can resume them."""
