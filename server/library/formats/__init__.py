"""File formats: which are music (suffixes.py), and their ids, tags, CUE sheets and MIDI notes."""
