"""Reading and writing SQL text. Nothing here knows of a server's connection."""
