"""The full-text index of names and lyrics, in SQLite's FTS5.

Text is folded before SQLite sees it, so a query holds only quoted words and never the user's own syntax. Beside its
words, a name is indexed by its parts run together ("acdc"), and as a whole, which is marked by `=`.
"""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from humdinger.server.library.folding import exact_name, folded, plain_words, romanised
from humdinger.shared.errors import RefusedError
from humdinger.shared.messages import Tags

TABLES = (
    """CREATE VIRTUAL TABLE names USING fts5 (
        title, artist, album, genre, other, tokenize = "ascii tokenchars '#='", prefix = '1 2', columnsize = 0)""",
    """CREATE VIRTUAL TABLE lyrics USING fts5 (text, names, tokenize = "ascii tokenchars '#'", columnsize = 0)""",
)
MOST_WORDS = 50

Rows = Callable[..., list[Any]]
"""Runs a statement with its parameters, as `Database.rows` does."""

_NAMES = "{title artist album}"
_CONNECTIVES = {"and", "&", "-", "\u2013", "\u2014"}  # Between two names, tags and people write any or none of these.
_SHORTEST_ENDING, _LONGEST_ENDING = 3, 24  # Letters.


def add(rows: Rows, key: int, tags: Tags, lyrics: str = "") -> None:
    """Index a track under a key, which searches give back."""
    artists = [tags.artist or "", tags.album_artist or ""]
    names = " ".join([tags.title, *artists, tags.album or ""])
    # A prefix of a word's ending is any part of that word.
    endings = {
        word[-length:]
        for word in map(romanised, names.split())
        for length in range(_SHORTEST_ENDING, min(len(word), _LONGEST_ENDING) + 1)
    }
    rows(
        "INSERT INTO names (rowid, title, artist, album, genre, other) VALUES (?, ?, ?, ?, ?, ?)",
        key,
        _indexed(tags.title),
        _indexed(*artists),
        _indexed(tags.album or ""),
        _indexed(*(tags.genre or "").replace(";", ",").split(",")),
        " ".join([*sorted(endings), str(tags.year or "")]),
    )
    if lyrics:
        insert = "INSERT INTO lyrics (rowid, text, names) VALUES (?, ?, ?)"
        rows(insert, key, " ".join(plain_words(lyrics)), " ".join(plain_words(names)))


def rows_of(connection: sqlite3.Connection) -> Rows:
    """A bare connection as `Rows`."""
    return lambda statement, *parameters: connection.execute(statement, parameters).fetchall()


def in_memory(tracks: Sequence[Tags]) -> Rows:
    """An index of its own for a few tracks, whose keys are their places."""
    # With no cache, threads share no statement.
    rows = rows_of(sqlite3.connect(":memory:", check_same_thread=False, cached_statements=0))
    for table in TABLES:
        rows(table)
    for place, track in enumerate(tracks):
        add(rows, place, track)
    return rows


class Match:
    """One way in which tracks may fit some words."""

    def __init__(self, table: str, expression: str) -> None:
        self._table, self._expression = table, expression

    def keys(self, rows: Rows) -> list[int]:
        """The keys of the tracks that fit. One JSON array is much quicker to fetch than a row for each."""
        query = f"SELECT json_group_array(rowid) FROM {self._table} WHERE {self._table} MATCH ?"
        keys: list[int] = json.loads(rows(query, self._expression)[0][0])
        return keys


class WordQuery:
    """What was typed, as matches. It is false if that was only spaces."""

    def __init__(self, text: str) -> None:
        typed = exact_name(text).split()
        if len(typed) > MOST_WORDS:
            raise RefusedError(f"That is more than {MOST_WORDS} words; give fewer.")
        self._text = text
        self._typed = [each for each in typed if each not in _CONNECTIVES] or typed

    def __bool__(self) -> bool:
        return bool(self._typed)

    def levels(self) -> Iterator[list[Match]]:
        """The matches from best to worst. Those of one level are about equally good ways to name a track."""
        whole, beginnings = _all_of(self._typed), _all_of(self._typed, "*")
        # The title may come before or after the artist.
        ends = [part for cut in range(1, len(self._typed)) for part in (self._typed[:cut], self._typed[cut:])]
        titles = " OR ".join(f'"={_whole(" ".join(part))}"' for part in ends)
        yield [
            *(Match("names", f'{column} : "={_whole(self._text)}"') for column in ("title", "artist", "album")),
            *([Match("names", f"title : ({titles}) AND {_NAMES} : ({whole})")] if titles else []),
            Match("names", f"title : ({whole})"),
            Match("names", f"{_NAMES} : ({whole})"),
        ]
        yield [Match("names", f"title : ({beginnings})"), Match("names", f"{_NAMES} : ({beginnings})")]
        yield [Match("names", beginnings)]
        if sung := " ".join(plain_words(self._text)):
            yield [Match("lyrics", f'text : "{sung}"')]

    def scattered(self) -> Match:
        """The tracks that have the words anywhere in their lyrics and names. Most songs have the common words."""
        return Match("lyrics", " AND ".join(f'"{" ".join(plain_words(each))}"' for each in dict.fromkeys(self._typed)))

    def without_signs(self) -> "WordQuery | None":
        """The query without the words that are only signs, as the last of "help !" is; None if it has none of each."""
        words = list(filter(plain_words, self._typed))
        return WordQuery(" ".join(words)) if words and words != self._typed else None

    def in_genre(self) -> Match:
        """The tracks whose genre has all the words, each of them whole."""
        return Match("names", f"genre : ({_all_of(self._typed)})")

    def in_any_tag(self) -> Match:
        """Likewise, for the title, the artists, the album and the genre together."""
        return Match("names", f"{{title artist album genre}} : ({_all_of(self._typed)})")


def _whole(text: str) -> str:
    """A name as one token. Signs are spelt in hexadecimal, behind a letter that no plain word has."""
    return folded(text) if plain_words(text) else "\u00df" + folded(text).encode(errors="replace").hex()


def _indexed(*names: str) -> str:
    tokens = []
    for name in filter(str.strip, dict.fromkeys(names)):
        joined = [_whole(typed) for typed in name.split() if len(plain_words(typed)) != 1]
        tokens += [*plain_words(name), *joined, f"={_whole(name)}"]
    return " ".join(tokens)


def _all_of(typed: Sequence[str], wildcard: str = "") -> str:
    """An expression for tracks that have each typed word: by its parts, run together, or as a whole name."""
    terms = []
    for each in dict.fromkeys(typed):
        parts = [f'"{" ".join(words)}"{wildcard}'] if (words := plain_words(each)) else []
        joined = [f'"{_whole(each)}"'] if len(words) != 1 else []
        terms.append(" OR ".join([*parts, *joined, f'"={_whole(each)}"']))
    return " AND ".join(f"({term})" for term in terms)
