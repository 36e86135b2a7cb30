"""Answers as plain lines and as JSON."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import click

from humdinger.shared.errors import AlreadyExplainedError, ChoiceError, HumdingerError
from humdinger.shared.messages import Duplicates, Ranking, Result, Status, Tags, Track, Tracks
from humdinger.shared.text import clock, counted, label, printable

MORE_PLEASE = "Not sure yet. Take your time and hum some more, or press Ctrl-C to finish."
_HEADLINES = {
    ("hum", "match"): "That tune is {}",
    ("hum", "unsure"): "Not sure, but the tune may be {}",
    ("hum", "none"): "No tune in the library fits",
    ("room", "match"): "That is {}",
    ("room", "unsure"): "Not sure, but it may be {}",
    ("room", "none"): "That recording is not in the library",
    ("similar", "unsure"): "Sound-alikes, not this recording",
    ("similar", "none"): "No music heard",
}


def note(text: str) -> None:
    """Print a remark on standard error. If that cannot be written, the command still goes on to its answer."""
    with suppress(OSError):
        click.echo(printable(text), err=True)


def listening_on(device_name: str) -> str:
    """The start of the remark that names the microphone in use. Linux calls the system's own choice just "default"."""
    return (
        "Listening on the default microphone"
        if device_name == "default"
        else f'Listening on the microphone "{device_name}"'
    )


def explain(error: HumdingerError) -> None:
    """Print an error on standard error, with the tracks to choose from if it has any."""
    if not isinstance(error, AlreadyExplainedError):
        note(str(error))
    for track in error.choices if isinstance(error, ChoiceError) else ():
        note(f"  {track.id}  {label(track)}  {track.path or ''}")


def print_json(value: Any) -> None:
    """Print a value as one line of JSON."""
    click.echo(json.dumps(value))


def track_json(track: Track) -> dict[str, Any]:
    """The fields that name a track in all JSON output."""
    names = {name: getattr(track, name) for name in ("id", "path", *Tags.__struct_fields__)}
    return names | {"duration_s": round(track.duration_s, 2)} | ({"orphaned": True} if track.orphaned else {})


def track_label(track: Track) -> str:
    """A track's title and artist, and a remark if no file holds it any more."""
    return label(track) + ("  (orphaned: its file is gone)" if track.orphaned else "")


def album_label(track: Track) -> str:
    """A track's album and year as a remark, or nothing."""
    details = ", ".join(str(detail) for detail in (track.album, track.year) if detail)
    return printable(f"  [{details}]") if details else ""


def results_json(results: Iterable[Result]) -> list[dict[str, Any]]:
    """The `results` list of the JSON output."""
    return [
        track_json(result)
        | {"confidence": result.confidence, "position_s": result.position_s, "passage_s": result.passage_s}
        | {"copies": list(result.copies), "versions": results_json(result.versions)}
        | ({"offline": True} if result.offline else {})
        for result in results
    ]


def ranking_json(query: str, ranking: Ranking) -> dict[str, Any]:
    """One line of the JSON output; docs/commands.md describes its fields."""
    return {
        "query": query,
        "final": ranking.final,
        "heard_s": round(ranking.heard_s, 2),
        "mode": ranking.mode,
        "verdict": ranking.verdict,
        "tracks_indexed": ranking.tracks_indexed,
        "tracks_total": ranking.tracks_total,
        "results": results_json(ranking.results),
    }


def headline(ranking: Ranking) -> str:
    """The verdict and the top result as a sentence."""
    if not ranking.results:
        return "Nothing to match was heard" if ranking.tracks_indexed else "No tracks are indexed yet"
    return _HEADLINES[ranking.mode, ranking.verdict].format(label(ranking.results[0]))


def indexing_warning(reply: Ranking | Tracks | Status | Duplicates) -> str:
    """A warning while the index is incomplete, and otherwise nothing."""
    if reply.tracks_indexed >= reply.tracks_total:
        return ""
    return f"Still indexing: {reply.tracks_indexed:,} of {reply.tracks_total:,} tracks can be found so far."


def result_label(result: Result) -> str:
    """A result's title and artist, with remarks on its copies and versions, and whether it is offline."""
    copies = f"  (+{len(result.copies)} {'copy' if len(result.copies) == 1 else 'copies'})" if result.copies else ""
    versions = f"  (+{counted(len(result.versions), 'version')})" if result.versions else ""
    return track_label(result) + copies + versions + ("  (offline)" if result.offline else "")


def position_label(result: Result) -> str:
    """Where in the track the query began, as a column of fixed width."""
    return f"at {clock(result.position_s if result.passage_s is None else result.passage_s):>5}  "


def result_lines(results: Sequence[Result], positions: bool = True) -> list[str]:
    """A numbered line for each result, with its confidence, and under it a line for each of its versions."""
    lines = []
    for place, result in enumerate(results, 1):
        position = position_label(result) if positions else ""
        lines.append(f"{place:3}. {result.confidence:4.0%}  {position}{result_label(result)}")
        lines += map(version_line, result.versions)
    return lines


def version_line(version: Result) -> str:
    """A version, to stand under its result. Its album tells it from a namesake."""
    return f"{'or':>9}  {position_label(version)}{result_label(version)}{album_label(version)}"


class PlainReport:
    """Prints rankings as they come: the final one in full, and with `updates` a line for each earlier one."""

    def __init__(self, query: str, as_json: bool, updates: bool) -> None:
        self._query = query
        self._as_json = as_json
        self._updates = updates
        self._shown_s = 0

    def show(self, ranking: Ranking) -> None:
        """Print this ranking, if it is one that the user asked for."""
        if not (ranking.final or self._updates):
            return
        if self._as_json:
            print_json(ranking_json(self._query, ranking))
        elif ranking.final:
            lines = [f"{printable(self._query)}: {headline(ranking)}  ({ranking.heard_s:.1f} s heard)"]
            lines += [*result_lines(ranking.results, ranking.mode != "similar"), indexing_warning(ranking)]
            click.echo("\n".join(filter(None, lines)))
        elif ranking.results and int(ranking.heard_s) > self._shown_s:  # A line a second is enough to read.
            leader, self._shown_s = ranking.results[0], int(ranking.heard_s)
            line = f"{ranking.heard_s:5.1f} s {leader.confidence:4.0%}  {label(leader)}  {indexing_warning(ranking)}"
            click.echo(line.rstrip())
