"""Analysing new and changed files, in worker processes or on a cluster."""
