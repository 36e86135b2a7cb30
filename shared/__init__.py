"""What both agent and server use: features, messages, decoding, settings and errors."""
