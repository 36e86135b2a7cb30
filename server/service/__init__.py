"""The network side of the server."""
