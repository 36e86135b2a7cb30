"""The routes for a track's audio and cover, which take its id and never a path, and for playlists."""

import asyncio
import re
from collections.abc import AsyncIterator, Generator
from contextlib import closing
from typing import Annotated

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from humdinger.server.api.authentication import authenticate, authenticate_media, close_when_revoked, signed_url
from humdinger.server.api.connection_limiter import close_connection
from humdinger.server.api.covers import cover_jpeg
from humdinger.server.api.http import NO_STORE, json_response, read_body, read_parameters, state_of
from humdinger.server.api.jobs import job_slots, run_job
from humdinger.server.api.playback import VirtualWav
from humdinger.server.library.listing import file_of
from humdinger.shared.errors import RefusedError, UnreadableFileError
from humdinger.shared.m3u import playlist_text
from humdinger.shared.messages import Error, Text, Track

SIGNED_URL_S = 600
"""How long a signed URL works. That of audio works for the track's length more, so that it can be played to its end."""

_RANGE = re.compile(r"bytes=(?:(\d{1,18})-(\d{0,18})|-(\d{1,18}))")
_NO_FILE = Error("refused", "No track with a file has that id.")


class _PlaylistParameters(msgspec.Struct):
    tracks: str
    old: Text = ""
    new: Text = ""


class _TracksForm(msgspec.Struct):
    tracks: Annotated[list[str], msgspec.Meta(max_length=1000)]


_tracks_forms = msgspec.json.Decoder(_TracksForm)


async def media_urls(request: Request) -> Response:
    """`POST /api/media-urls`: signed URLs of tracks' audio and covers, for players that cannot send a header."""
    client_id, snapshot = await authenticate(request), state_of(request).snapshot
    urls = {
        track_id: {
            "audio": signed_url(request, f"/api/tracks/{track_id}/audio", client_id, SIGNED_URL_S + track.duration_s),
            "cover": signed_url(request, f"/api/tracks/{track_id}/cover", client_id, SIGNED_URL_S),
        }
        for track_id in (await read_body(request, _tracks_forms)).tracks
        if (track := snapshot.track(track_id)) and track.path
    }
    return json_response({"urls": urls, "valid_s": SIGNED_URL_S})


async def audio(request: Request) -> Response:
    """`GET /api/tracks/ID/audio`: the track as a WAV file, or one range of its bytes."""
    client_id = await authenticate_media(request)
    if not (track := _track_with_file(request)):
        return json_response(_NO_FILE, 404)
    wav = VirtualWav(file_of(track), track.start_s, track.duration_s)
    span = _span(request.headers.get("range", ""), wav.size)
    start, stop = span or (0, wav.size)
    if start >= stop:
        return Response(status_code=416, headers={"Content-Range": f"bytes */{wav.size}"})
    blocks = wav.read(start, start if request.method == "HEAD" else stop)
    try:
        first = await run_job(request, client_id, lambda: next(blocks), "audio")
    except (UnreadableFileError, OSError) as error:
        raise RefusedError("That track's file cannot be read; check that its folder is online.") from error
    response = _AudioResponse(request, client_id, first, blocks)
    response.headers.update(NO_STORE | {"Accept-Ranges": "bytes", "Content-Length": str(stop - start)})
    if span:
        response.status_code, response.headers["Content-Range"] = 206, f"bytes {start}-{stop - 1}/{wav.size}"
    return response


async def cover(request: Request) -> Response:
    """`GET /api/tracks/ID/cover`: the track's cover as a small JPEG, or status 204."""
    client_id = await authenticate_media(request)
    if not (track := _track_with_file(request)):
        return json_response(_NO_FILE, 404)
    jpeg = await run_job(request, client_id, lambda: cover_jpeg(file_of(track)), "covers")
    return Response(jpeg, 200 if jpeg else 204, {"Cache-Control": f"private, max-age={SIGNED_URL_S}"}, "image/jpeg")


async def playlist(request: Request) -> Response:
    """`GET /api/playlist.m3u8`: an extended M3U file of the given tracks."""
    await authenticate(request)
    wanted = read_parameters(request, _PlaylistParameters)
    tracks = list(filter(None, map(state_of(request).snapshot.track, wanted.tracks.split(","))))
    text = playlist_text(tracks, (wanted.old, wanted.new) if wanted.old else None)
    return Response(text, headers={"Content-Disposition": "attachment"}, media_type="audio/x-mpegurl; charset=utf-8")


class _AudioResponse(StreamingResponse):
    """Streams decoded audio until the client leaves or is revoked, and then closes the decoder at once.

    Each seek abandons a request. Left to the garbage collector, their files, buffers and threads would pile up.
    """

    def __init__(self, request: Request, client_id: str, first: bytes, rest: Generator[bytes]) -> None:
        self._request, self._client_id, self._rest = request, client_id, rest
        super().__init__(self._blocks(first), media_type="audio/wav")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        watchdog = asyncio.create_task(close_when_revoked(self._request, self._client_id))
        try:
            with closing(self._rest):
                await super().__call__(scope, receive, send)
        finally:
            watchdog.cancel()
            del self.body_iterator  # It refers to this response, and holds a block.

    async def _blocks(self, block: bytes | None) -> AsyncIterator[bytes]:
        try:
            while block is not None:
                yield block
                async with job_slots(self._client_id, "audio"):
                    # Unlike `to_thread`, this waits for its thread when cancelled, so the decoder is free to close.
                    block = await run_in_threadpool(next, self._rest, None)
        except UnreadableFileError:  # The folder went away, so the promised length cannot be sent.
            close_connection(self._request.scope)
            await asyncio.Event().wait()  # The disconnection cancels this.


def _track_with_file(request: Request) -> Track | None:
    track = state_of(request).snapshot.track(request.path_params["track_id"])
    return track if track and track.path else None


def _span(header: str, size: int) -> tuple[int, int] | None:
    """The start and stop that a Range header asks for. HTTP lets a server pass over any but a single range."""
    if not (match := _RANGE.fullmatch(header)):
        return None
    first, last, tail = match.groups()
    return (max(0, size - int(tail)), size) if tail else (int(first), min(size, int(last or size) + 1))
