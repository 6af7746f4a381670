"""The work of each command, without the terminal."""
