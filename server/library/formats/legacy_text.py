"""Text from files that do not say how it is encoded."""

import chardet

# What rippers and karaoke editors write. Among all that the library knows, short texts are often misread.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "cp1250", "cp1251", "cp1252", "cp1253"),
    *("cp932", "gb18030", "cp949", "big5hkscs"),
)
# A few Western accents among English keywords fit other code pages too: "à" and "è" are whole words in Cyrillic.
_PRIORS = {"Windows-1252": 1.4, "Windows-1251": 0.3, "Windows-1253": 0.3}


def decoded(text: bytes, legacy_encoding: str | None = None) -> str:
    """Decode Unicode as such, and other text as `legacy_encoding` or else as the likeliest code page."""
    guesses = chardet.detect_all(text, ignore_threshold=True, include_encodings=_ENCODINGS)
    best = max(guesses, key=lambda guess: guess["confidence"] * _PRIORS.get(guess["encoding"] or "", 1))
    likeliest = best["encoding"] or "cp1252"
    return text.decode(likeliest if likeliest.lower().startswith("utf") else legacy_encoding or likeliest, "replace")
