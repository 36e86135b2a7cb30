"""The three searches, and the interface and storage format that they share."""
