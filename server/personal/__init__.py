"""What users made and nothing can compute again: taught hums, history and pairings."""
