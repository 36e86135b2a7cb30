"""Melody extraction: the pitch of the lead voice in a mix, from two small networks."""
