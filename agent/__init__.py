"""The light side: commands, capture, discovery, the client and the terminal view."""
