"""What a browser loads by URL: a track's sound and cover, by its id alone, and playlists."""

import asyncio
import re
from collections.abc import AsyncIterator, Generator

import msgspec
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from humdinger.server.api import http
from humdinger.server.api.covers import cover_jpeg
from humdinger.server.api.playback import VirtualWav
from humdinger.server.api.websocket import job_slots
from humdinger.server.library.listing import file_of
from humdinger.shared.errors import RefusedError, UnreadableFileError
from humdinger.shared.m3u import playlist_text
from humdinger.shared.messages import Error, Text, Track

_RANGE = re.compile(r"bytes=(?:(\d{1,18})-(\d{0,18})|-(\d{1,18}))")
_NO_FILE = Error("refused", "No track with a file has that id.")


class _Playlist(msgspec.Struct):
    tracks: str
    old: Text = ""
    new: Text = ""


async def audio(request: Request) -> Response:
    await http.authorise(request)
    if not (track := _track_with_file(request)):
        return http.json_response(_NO_FILE, 404)
    wav = VirtualWav(file_of(track), track.start_s, track.duration_s)
    span = _span(request.headers.get("range", ""), wav.size)
    start, stop = span or (0, wav.size)
    if start >= stop:
        return Response(status_code=416, headers={"Content-Range": f"bytes */{wav.size}"})
    blocks = wav.read(start, start if request.method == "HEAD" else stop)
    try:
        first = await asyncio.to_thread(next, blocks)
    except (UnreadableFileError, OSError) as error:
        raise RefusedError("That track's file cannot be read; check that its folder is online.") from error
    headers = {"Accept-Ranges": "bytes", "Content-Length": str(stop - start), "Cache-Control": "no-store"}
    if span:
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{wav.size}"
    return StreamingResponse(_streamed(first, blocks), 206 if span else 200, headers, "audio/wav")


async def cover(request: Request) -> Response:
    client_id = await http.authorise(request)
    if not (track := _track_with_file(request)):
        return http.json_response(_NO_FILE, 404)
    # A turn apart from the client's queries, so that a slow disk cannot hold up its ranking.
    async with job_slots(f"{client_id} covers"):
        jpeg = await asyncio.to_thread(cover_jpeg, file_of(track))
    return Response(jpeg, 200 if jpeg else 204, {"Cache-Control": "private, max-age=3600"}, "image/jpeg")


async def playlist(request: Request) -> Response:
    await http.authorise(request)
    wanted = http.read_parameters(request, _Playlist)
    tracks = filter(None, map(http.state_of(request).snapshot.track, wanted.tracks.split(",")))
    text = playlist_text(tracks, (wanted.old, wanted.new) if wanted.old else None)
    return Response(text, headers={"Content-Disposition": "attachment"}, media_type="audio/x-mpegurl; charset=utf-8")


def _track_with_file(request: Request) -> Track | None:
    track = http.state_of(request).snapshot.track(request.path_params["track_id"])
    return track if track and track.path else None


def _span(header: str, size: int) -> tuple[int, int] | None:
    """The start and stop that a Range header asks for. HTTP lets a server pass over any but a single range."""
    if not (match := _RANGE.fullmatch(header)):
        return None
    first, last, tail = match.groups()
    return (max(0, size - int(tail)), size) if tail else (int(first), min(size, int(last or size) + 1))


async def _streamed(first: bytes, blocks: Generator[bytes]) -> AsyncIterator[bytes]:
    block: bytes | None = first
    while block is not None:
        yield block
        try:
            block = await asyncio.to_thread(next, blocks, None)
        except UnreadableFileError:  # The folder went away; the player sees the response end early.
            return
