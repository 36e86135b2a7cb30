"""Incremental feature extractors, the same for microphones, files and the indexer."""
