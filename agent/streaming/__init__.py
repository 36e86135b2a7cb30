"""The loops that send a file's or a microphone's features to the server."""
