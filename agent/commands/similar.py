"""`humdinger similar`."""

import os
import re
from pathlib import Path
from typing import Any

import click

from humdinger.agent.commands.flags import amount_flag, json_flag, track_reference
from humdinger.agent.network.connecting import connected
from humdinger.agent.ui.m3u import write_playlist
from humdinger.agent.ui.output import indexing_warning, note, print_json, result_lines, results_json
from humdinger.shared.errors import HumdingerError
from humdinger.shared.messages import GetPlaylist, GetSimilar, Tracks
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings
from humdinger.shared.text import clock, counted, path_text

_YEARS = re.compile(r"(?P<decade>[1-9]\d\d0)'?s|(?P<first>[1-9]\d{3})?(?P<dash>-|\u2013|\.\.)?(?P<last>[1-9]\d{3})?")


def _year_range(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int | None, int | None]:
    """The first and the last year, of which either may be open."""
    if text is None:
        return None, None
    if match := _YEARS.fullmatch(text.replace(" ", "")):
        decade, first, last = (int(year) if year else None for year in match.group("decade", "first", "last"))
        if decade:
            return decade, decade + 9
        if first and not (match["dash"] or last):
            return first, first
        if match["dash"] and (first or last) and (first or 0) <= (last or 9999):
            return first, last
    raise click.BadParameter("give years as 1969, 1965-1975, 1990-, -1959 or 1980s, with the earlier one first.")


@click.command()
@click.argument("words", metavar="TRACK", nargs=-1, required=True)
@click.option("--and", "others", metavar="TRACK", multiple=True, help="Match the sound of this track too; repeatable.")
@click.option("--to", "destination", metavar="TRACK", help="Make a playlist that moves step by step to this track.")
@click.option(
    "--genre", "genres", type=path_text, metavar="GENRE", multiple=True, help="Only tracks of this genre; repeatable."
)
@click.option("--years", callback=_year_range, metavar="FIRST-LAST", help="Only tracks of these years, as 1965-1975.")
@click.option(
    "--without",
    metavar="WORDS",
    multiple=True,
    help="Leave out the tracks with these words in their title, artist, album or genre, or one TRACK; repeatable.",
)
@click.option("--playlist", type=click.Path(dir_okay=False, path_type=Path), help="Write a playlist to this M3U8 file.")
@click.option("--count", type=click.IntRange(1, 1000), metavar="N", help="Make a playlist of N tracks.  [default: 25]")
@amount_flag("--minutes", "Make a playlist of about N minutes.")
@click.option(
    "--per-artist",
    type=click.IntRange(1, 1000),
    default=3,
    show_default=True,
    metavar="N",
    help="Put at most N tracks by one artist in a playlist.",
)
@click.option("--relative", is_flag=True, help="Write paths relative to the playlist file.")
@click.option(
    "--prefix", nargs=2, metavar="OLD NEW", help="In the playlist file, replace OLD at the start of each path by NEW."
)
@json_flag
@with_settings("top", "server", "library")
def similar(
    settings: Settings,
    words: tuple[str, ...],
    others: tuple[str, ...],
    destination: str | None,
    genres: tuple[str, ...],
    years: tuple[int | None, int | None],
    without: tuple[str, ...],
    playlist: Path | None,
    count: int | None,
    minutes: float | None,
    per_artist: int,
    relative: bool,
    prefix: tuple[str, str] | None,
    as_json: bool,
) -> None:
    """List what sounds like TRACK, or make a playlist from it.

    TRACK is a path, an id, or words of the title and artist.
    """
    if (relative or prefix) and not playlist:
        raise click.UsageError("--relative and --prefix go with --playlist FILE.")
    # Several files are several seeds; several words are one.
    typed = list(words) if all(map(os.path.isfile, words)) else [" ".join(words)]
    seeds = [track_reference(seed) for seed in (*typed, *others)]
    filters: dict[str, Any] = {"genres": genres, "without": tuple(map(track_reference, without))}
    filters["first_year"], filters["last_year"] = years
    request: GetSimilar | GetPlaylist = GetSimilar(seeds, settings.top, **filters)
    if playlist or count or minutes or destination is not None:
        duration_s = 60 * minutes if minutes else None
        to = destination and track_reference(destination)
        request = GetPlaylist(seeds, count, duration_s, per_artist, to, **filters)
    with connected(settings) as connection:
        reply = connection.ask(request, Tracks)
    if playlist:
        try:
            write_playlist(playlist, reply.results, relative=relative, prefix=prefix)
        except OSError as error:
            raise HumdingerError(f"Cannot write {playlist} ({error.strerror}); choose another place.") from error
        total_s = sum(result.duration_s for result in reply.results)
        note(f"Wrote {counted(len(reply.results), 'track')}, {clock(total_s)} long, to {playlist}.")
    if as_json:
        head = {
            "query": " ".join(words),
            "final": True,
            "mode": "similar",
            "verdict": "unsure" if reply.results else "none",
        }
        counts = {"tracks_indexed": reply.tracks_indexed, "tracks_total": reply.tracks_total}
        print_json(head | counts | {"results": results_json(reply.results)})
    else:
        that_fit = " that pass the filters" if genres or any(years) or without else ""
        lines = result_lines(reply.results, positions=False) or [f"The library holds no other recordings{that_fit}."]
        click.echo("\n".join(filter(None, [*lines, indexing_warning(reply)])))
