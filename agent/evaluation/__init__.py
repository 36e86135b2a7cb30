"""Measuring accuracy on labelled recordings."""
