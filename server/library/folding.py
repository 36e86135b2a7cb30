"""Forms of a name that leave out what people type in different ways."""

import re
import unicodedata

from anyascii import anyascii

_AS_TYPED = str.maketrans({"\u2019": "'", "\u266f": "#"})
_STRAY_SHARP = re.compile(r"(?<!\b[a-g])#")  # Any that does not follow the name of a note.
# Thai, Lao, Burmese, Khmer, kana and Han.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]")


class _Spellings(dict[int, str]):
    """A table for `str.translate`, filled as characters turn up."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if unicodedata.category(character)[0] not in "LMN":
            self[code] = " "
        elif _UNSPACED.match(character):
            self[code] = f" {character} "
        else:
            self[code] = _in_ascii(character)
        return self[code]


_SPELLINGS = _Spellings(
    str.maketrans({"&": " and ", "#": "#", "\u266f": "#", "\u266d": "b"} | dict.fromkeys("'`\u2018\u2019", ""))
)


def exact_name(text: str) -> str:
    """A name without only what a keyboard or a file system may vary: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKD", text.casefold()).translate(_AS_TYPED).split())


def plain_words(text: str) -> list[str]:
    """The words in lower-case ASCII, so that "dont", "royksopp" and "kino" are "Don't", "Røyksopp" and "Кино".

    The sharp of "C#" stays. In scripts that are written without spaces, each character is a word and stays as it is,
    because many sound alike.
    """
    text = unicodedata.normalize("NFKC", text.casefold()).translate(_SPELLINGS)
    return (_STRAY_SHARP.sub(" ", text) if "#" in text else text).split()


def folded(text: str) -> str:
    """The plain words run together, so that "acdc" is "AC/DC". A name that has none, such as "!!!", stays itself."""
    return "".join(plain_words(text)) or exact_name(text).replace(" ", "")


def romanised(text: str) -> str:
    """The plain words run together, with every script in ASCII."""
    return _in_ascii("".join(plain_words(text)))


def _in_ascii(text: str) -> str:
    return "".join(filter(str.isalnum, anyascii(text))).lower()
