"""The web page, and the part of the HTTP API that only it needs."""
