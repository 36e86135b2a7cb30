"""`humdinger evaluate`."""

import sys
import time
from pathlib import Path
from typing import Any

import click

from humdinger.agent.commands.flags import json_flag, seconds_flag
from humdinger.agent.evaluation.labels import LabelledQuery, read_labels
from humdinger.agent.evaluation.scores import TOPS, Outcome, summarise
from humdinger.agent.network.client import Connection
from humdinger.agent.network.connecting import connected
from humdinger.agent.streaming.files import query_file
from humdinger.agent.ui.output import note, print_json
from humdinger.shared.errors import UnreadableFileError
from humdinger.shared.messages import Ranking, StartQuery
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings


@click.command()
@click.argument("file", metavar="QUERIES.csv", type=click.Path(path_type=Path))
@seconds_flag
@json_flag
@with_settings("mode", "server", "library")
def evaluate(settings: Settings, file: Path, seconds: float | None, as_json: bool) -> None:
    """Measure accuracy and speed on labelled recordings.

    QUERIES.csv has the columns query (a recording) and track (its right answer), with paths relative to that file.
    Join several right answers with |, and leave track empty for a query that is not in the library.
    """
    labels = read_labels(file)
    if settings.library and (
        absent := [track for label in labels for track in label.tracks if not (label.folder / track).exists()]
    ):
        note(f"{len(absent)} right answers, such as {absent[0]}, are not files, so they count only as ids or titles.")
    start = StartQuery(settings.mode, max(TOPS))
    with (
        connected(settings, settings.mode) as connection,
        click.progressbar(labels, label="Querying", file=sys.stderr, hidden=not sys.stderr.isatty()) as bar,
    ):
        figures = summarise([_ask(connection, label, start, seconds) for label in bar])
    print_json(figures) if as_json else click.echo("\n".join(_lines(figures)))
    if figures["unreadable"]:
        raise SystemExit(1)


def _ask(connection: Connection, label: LabelledQuery, start: StartQuery, seconds: float | None) -> Outcome:
    began_s = time.perf_counter()
    rankings: list[Ranking] = []
    try:
        rankings.append(query_file(connection, label.query, start, seconds, rankings.append, update_s=1.0))
    except UnreadableFileError as error:
        note(f"{label.query} {error}.")
        rankings = []
    return Outcome(label, rankings, time.perf_counter() - began_s)


def _lines(figures: dict[str, Any]) -> list[str]:
    incomplete = (
        f" of {figures['tracks_total']:,} (still indexing)"
        if figures["tracks_indexed"] < figures["tracks_total"]
        else ""
    )
    return [
        "{queries} queries against {tracks_indexed:,} tracks".format_map(figures) + incomplete,
        "{not_in_library} have no right answer, {unreadable} could not be read".format_map(figures),
        "",
        "  ".join(f"top-{top} {figures[f'top_{top}']:.1f} %" for top in TOPS),
        "mean reciprocal rank {mean_reciprocal_rank:.3f}".format_map(figures),
        "",
        "verdict  given   top-1 right",
        *(
            "{:7} {given:6} {leader_right:13}".format(verdict, **tally)
            for verdict, tally in figures["verdicts"].items()
        ),
        "",
        "seconds  top-1  top-10  right match  wrong match",
        *(
            "{seconds:7} {top_1:6.1f} {top_10:7.1f} {right_match:12.1f} {wrong_match:12.1f}".format_map(row)
            for row in figures["by_seconds"]
        ),
        "",
        "per query, ranked each second: median {median_query_s:.2f} s, slowest {slowest_query_s:.2f} s".format_map(
            figures
        ),
    ]
