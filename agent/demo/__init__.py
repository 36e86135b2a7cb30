"""The built-in library and hum of `humdinger demo`."""
