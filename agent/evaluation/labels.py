"""Reading a `queries.csv`."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

from humdinger.shared.errors import UnreadableFileError
from humdinger.shared.messages import Result

_SEPARATORS = ",;\t"


@dataclass(frozen=True)
class LabelledQuery:
    """One row of the file: a query's path and its right answers. Relative paths start from `folder`."""

    query: Path
    tracks: tuple[str, ...]
    """The right answers as written; none if the query is not in the library."""
    folder: Path

    def is_right(self, result: Result) -> bool:
        """Whether the result or one of its versions is a right answer, by its path, its id or a taught tune's title.

        A server may keep the music elsewhere, so paths need only end alike.
        """
        paths = [path.replace("\\", "/") for path in (result.path, *result.copies) if path]
        return any(map(self.is_right, result.versions)) or any(
            track == result.id
            or (track == result.title and not paths)
            or any(self._names(track, path) for path in paths)
            for track in self.tracks
        )

    def _names(self, track: str, path: str) -> bool:
        if (self.folder / track).exists() and Path(path).exists():
            return (self.folder / track).samefile(path)
        return path.endswith("/" + "/".join(part for part in track.split("/") if part not in ("", ".", "..")))


def read_labels(file: Path) -> list[LabelledQuery]:
    """Read the rows under a header with the columns `query` and `track`, as a person or a spreadsheet saves them."""
    try:
        text = file.read_text(encoding="utf-8-sig")
        rows, header = _rows_after_header(file, text)
    except OSError as error:
        raise UnreadableFileError(f"Cannot read {file} ({error.strerror}); check the name and access.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise UnreadableFileError(f'{file} is not CSV in UTF-8; save it again as "CSV UTF-8".') from error
    labels = []
    for line, row in rows:
        cells = dict(zip(header, row, strict=False))
        if any(row[len(header) :]) or not cells.get("query") or "track" not in cells:
            raise UnreadableFileError(
                f"Line {line} of {file} does not fit its header; give both columns, and quote names with commas."
            )
        query, *tracks = (name.strip().replace("\\", "/") for name in (cells["query"], *cells["track"].split("|")))
        labels.append(LabelledQuery(file.parent / query, tuple(filter(None, tracks)), file.parent))
    if not labels:
        raise UnreadableFileError(f"{file} has a header and no rows; add a query and its track on each line.")
    return labels


def _rows_after_header(file: Path, text: str) -> tuple[list[tuple[int, list[str]]], list[str]]:
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        for _, row in rows:
            if {"query", "track"} <= set(header := [cell.lower() for cell in row]):
                return [(line, row) for line, row in rows if any(row) and not row[0].startswith("# ")], header
    raise UnreadableFileError(
        f"{file} has no header with the columns query and track; make its first line: query,track"
    )
