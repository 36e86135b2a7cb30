"""Opening audio at an HTTP or HTTPS address. Certificates are checked against the authorities that Python trusts."""

import errno
import io
import ssl
from collections import deque
from collections.abc import Mapping
from http.client import HTTPException, HTTPResponse
from urllib.request import Request, urlopen

import av
from av.container import InputContainer

_TIMEOUT_S = 10.0  # Longer rides out more of a bad link, and notices a dead one later.
_LARGEST_SEGMENT_BYTES = 32 * 2**20


def is_url(text: str) -> bool:
    """Whether the text is an HTTP or HTTPS address."""
    return text.lower().startswith(("http://", "https://"))


def open_url(url: str, options: Mapping[str, str]) -> InputContainer:
    """Open a stream, a file or an HLS playlist. `options` are FFmpeg's, with a `format_whitelist` that lacks HLS."""
    try:
        return _open_http(url, None, options)
    except av.ArgumentError:  # The format is not on the whitelist.
        return _open_hls(url, options)


def open_bytes(url: str) -> InputContainer:
    """Open an address as a container whose packets are its bytes, as they arrive."""
    return _open_http(url, "data", {})


def _open_http(url: str, demuxer: str | None, options: Mapping[str, str]) -> InputContainer:
    # The GnuTLS in PyAV's wheels looks for authorities only where Red Hat keeps them.
    tls = {"tls_verify": "1"} | ({"ca_file": file} if (file := ssl.get_default_verify_paths().cafile) else {})
    protocols = {"protocol_whitelist": "http,https,tcp,tls"}
    return av.open(url, "r", demuxer, {**options, **tls, **protocols}, timeout=_TIMEOUT_S)


def _open_hls(url: str, options: Mapping[str, str]) -> InputContainer:
    """FFmpeg does not pass `ca_file` on to the requests for segments, so Python makes them."""
    context = ssl.create_default_context()
    errors: deque[Exception] = deque(maxlen=1)

    def fetch(url: str, flags: int, ffmpeg_options: Mapping[str, str]) -> io.BytesIO:
        try:
            with _get(url, ffmpeg_options, context) as response:
                return io.BytesIO(response.read(_LARGEST_SEGMENT_BYTES))
        except (OSError, ValueError, HTTPException) as error:
            errors.append(error)
            return io.BytesIO()  # FFmpeg then skips the segment. Raising would have PyAV print a traceback.

    with _get(url, {}, context) as playlist:
        url = playlist.url  # After redirects, as the segments' addresses are relative to it.
    whitelists = {"format_whitelist": f"hls,webvtt,{options['format_whitelist']}", "protocol_whitelist": "none"}
    try:
        return av.open(
            url, "r", "hls", {**options, **whitelists, "http_persistent": 0}, timeout=_TIMEOUT_S, io_open=fetch
        )
    except av.FFmpegError as error:
        if errors:
            raise OSError(errno.EIO, str(getattr(errors[0], "reason", errors[0]))) from error
        raise


def _get(url: str, ffmpeg_options: Mapping[str, str], context: ssl.SSLContext) -> HTTPResponse:
    if not is_url(url):
        raise ValueError("its playlist is encrypted, or leads outside HTTP")
    headers = {"User-Agent": "Humdinger"}
    if "end_offset" in ffmpeg_options:
        headers["Range"] = f"bytes={ffmpeg_options['offset']}-{int(ffmpeg_options['end_offset']) - 1}"
    response: HTTPResponse = urlopen(Request(url, headers=headers), timeout=_TIMEOUT_S, context=context)
    return response
