"""Finding a server, or starting a private one, and talking to it."""
