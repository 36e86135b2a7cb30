"""Training the melody matcher: its encoder, its verifier and its confidence."""
