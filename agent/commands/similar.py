"""`humdinger similar`."""

import os
from pathlib import Path

import click

from humdinger.agent.commands.flags import amount_flag, json_flag, track_reference
from humdinger.agent.network.connecting import connected
from humdinger.agent.ui.m3u import write_playlist
from humdinger.agent.ui.output import indexing_warning, note, print_json, result_lines, results_json
from humdinger.shared.errors import HumdingerError
from humdinger.shared.messages import GetPlaylist, GetSimilar, Tracks
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings
from humdinger.shared.text import clock, counted


@click.command()
@click.argument("words", metavar="TRACK", nargs=-1, required=True)
@click.option("--and", "others", metavar="TRACK", multiple=True, help="Match the sound of this track too; repeatable.")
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
    in_order = bool(playlist or count or minutes)
    with connected(settings) as connection:
        duration_s = 60 * minutes if minutes else None
        request = GetPlaylist(seeds, count, duration_s, per_artist) if in_order else GetSimilar(seeds, settings.top)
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
        lines = result_lines(reply.results, positions=False) or ["The library holds no other recordings."]
        click.echo("\n".join(filter(None, [*lines, indexing_warning(reply)])))
