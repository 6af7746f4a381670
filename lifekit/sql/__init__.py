"""Read and write SQL text. Nothing here talks to a server."""
