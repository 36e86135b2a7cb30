"""What the user sees: the live terminal view, plain lines, JSON and playlist files."""
