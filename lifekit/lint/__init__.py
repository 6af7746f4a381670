"""Have the server resolve every statement inside each stored program, and run none of them."""
