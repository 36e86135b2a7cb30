"""Text from files that do not say how it is encoded."""

import charset_normalizer

# What rippers and karaoke editors write. Among all that the library knows, short texts are often misread.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251", "cp932", "gb18030", "cp949"]


def decoded(text: bytes) -> str:
    """Decode text by the likeliest of the encodings that such files use."""
    guess = charset_normalizer.from_bytes(text, cp_isolation=_ENCODINGS).best()
    return text.decode("cp1252", "replace") if guess is None else str(guess)
