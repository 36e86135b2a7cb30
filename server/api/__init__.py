"""The server's network side: the HTTP API, the websockets, their limits, and the web page in `static/`."""
