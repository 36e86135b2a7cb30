"""Music folders, and the store of what was learnt from them."""
