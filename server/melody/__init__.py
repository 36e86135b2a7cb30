"""Melody extraction: the pitch of the lead voice in a mix."""
