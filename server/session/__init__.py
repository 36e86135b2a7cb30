"""What a connected client can do: the conversation, its requests and its streams. No sockets here."""
