"""`humdinger search`."""

import click

from humdinger.agent.commands.flags import json_flag
from humdinger.agent.network.connecting import connected
from humdinger.agent.ui.output import album_label, indexing_warning, note, print_json, result_label, results_json
from humdinger.shared.messages import SearchTracks, Tracks
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings
from humdinger.shared.text import clock, path_text


@click.command()
@click.argument("words", metavar="WORDS...", nargs=-1, required=True, type=path_text)
@click.option("--page", type=click.IntRange(1, 1_000_000), default=1, metavar="N", help="Show page N of the tracks.")
@json_flag
@with_settings("top", "server", "library")
def search(settings: Settings, words: tuple[str, ...], page: int, as_json: bool) -> None:
    """Find tracks by words of their title, artist, album or lyrics.

    Case, accents and punctuation do not matter. Exact names come first, then whole words, then parts of words, and
    then lyrics.
    """
    query, offset = " ".join(words), (page - 1) * settings.top
    if not query.strip():
        raise click.UsageError("Give some words to search for.")
    with connected(settings, or_stored=True) as connection:
        reply = connection.ask(SearchTracks(query, settings.top, offset), Tracks)
    next_page = None if reply.next is None else page + 1
    if as_json:
        counts = {"tracks_indexed": reply.tracks_indexed, "tracks_total": reply.tracks_total}
        print_json({"query": query, **counts, "next_page": next_page, "results": results_json(reply.results)})
        return
    for place, result in enumerate(reply.results, offset + 1):
        length = clock(result.duration_s) if result.path else ""
        click.echo(f"{place:3}. {result.id}  {length:>5}  {result_label(result)}{album_label(result)}")
    if not reply.tracks_total and not reply.results:
        note("The library is empty; give it music with `humdinger index FOLDER`.")
    elif not reply.results:
        note(f'No track has all of "{query}"; try fewer words.' if page == 1 else f"There is no page {page}.")
    if next_page:
        note(f"There are more; add --page {next_page} to see them.")
    if warning := indexing_warning(reply):
        note(warning)
