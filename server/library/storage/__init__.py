"""The index on disk: a SQLite catalogue and immutable segment files."""
