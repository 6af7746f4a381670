"""What a plan is made of. Each action can be shown, written to a script, and run."""
