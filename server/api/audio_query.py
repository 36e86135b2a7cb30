"""Queries from a client that sends sound: the server extracts the features, and they take the agents' path."""

import io

import msgspec
import numpy as np

from humdinger.server.search.melody.teaching import check_take
from humdinger.server.session.state import AppState
from humdinger.server.session.streams import QueryStream, TakeStream
from humdinger.shared import protocol
from humdinger.shared.decoding import decode
from humdinger.shared.endpointing import Endpointer
from humdinger.shared.errors import ProtocolError, RefusedError, UnreadableFileError
from humdinger.shared.features.framing import HOP_S, RATE_HZ, Floats
from humdinger.shared.features.pitch import PITCH, QUIETEST_DB, VOICED, energy_db
from humdinger.shared.features.stream import FeatureWriter
from humdinger.shared.messages import (
    End,
    Features,
    FromClient,
    FromServer,
    Hello,
    Lessons,
    Ranking,
    StartQuery,
    StartTake,
)
from humdinger.shared.resampling import LiveResampler

TAKE_BYTES = int(protocol.MAX_TAKE_S / HOP_S) * PITCH.itemsize
_WAIT_FOR_NOTES_S = 8.0


class Listen(StartQuery, frozen=True, tag="listen"):
    """The message that starts a query, whose audio follows as binary frames of mono little-endian 32-bit floats."""

    rate_hz: int = RATE_HZ
    token: str = ""
    """For a browser, which cannot add a header to a websocket's handshake."""

    def __post_init__(self) -> None:
        if not 8000 <= self.rate_hz <= 384_000:
            raise ValueError("rate_hz must be from 8000 to 384000")


_controls: msgspec.json.Decoder[Listen | End] = msgspec.json.Decoder(Listen | End)


class AudioQuery:
    """The agent's side of one query, run on the server. Of the audio it keeps only the first minute's pitch."""

    def __init__(self, mode: str) -> None:
        self._writer = FeatureWriter(mode)
        self._endpointer = Endpointer(None)
        self._take = bytearray()
        self._told_bytes = 0

    def push(self, samples: Floats) -> Features:
        """The `Features` message for the next mono samples at `RATE_HZ`."""
        features = self._writer.push(samples)
        self._endpointer.activity.push(features)
        self._take += features.pitch.tobytes()[: TAKE_BYTES - len(self._take)]
        return self._writer.message(features)

    def describe(self, ranking: Ranking) -> dict[str, object]:
        """The ranking as JSON fields, with the pitch, level and endpoint that an agent would work out itself."""
        frames = np.frombuffer(self._take[self._told_bytes :], PITCH)
        self._told_bytes = len(self._take)
        names_a_hum = ranking.mode == "hum" and (ranking.final or ranking.verdict == "match")
        teachable = names_a_hum and self._is_teachable()
        # A small library may be sure of a tune before there are notes enough to teach it by.
        too_soon = names_a_hum and not teachable and self._endpointer.activity.sound_s < _WAIT_FOR_NOTES_S
        self._endpointer.see(msgspec.structs.replace(ranking, verdict="unsure") if too_soon else ranking)
        voiced = (frames["voicing"] > 255 * VOICED).tolist()
        return dict(msgspec.to_builtins(ranking)) | {
            "pitch": [
                cents / 100 if clear else None for cents, clear in zip(frames["cents"].tolist(), voiced, strict=True)
            ],
            "level_db": float(energy_db(frames).max(initial=QUIETEST_DB)) if len(frames) else None,
            "enough": self._endpointer.is_time(ranking.heard_s),
            "wants_more": self._endpointer.wants_more,
            "take": bytes(self._take) if ranking.final else None,
            "teachable": ranking.final and teachable,
        }

    def _is_teachable(self) -> bool:
        try:
            check_take(np.frombuffer(bytes(self._take), PITCH))
        except RefusedError:
            return False
        return True


class ListenCodec:
    """The translation between the frames of one `/api/listen` socket and the protocol's messages."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._query: AudioQuery | None = None
        self._resampler: LiveResampler

    def decode(self, frame: bytes | str) -> list[FromClient]:
        """The messages that a frame stands for. Raises `ProtocolError`."""
        if isinstance(frame, bytes):
            return [self._hear(frame)]
        control = protocol.decode(_controls, frame)
        if isinstance(control, End):
            return [control]
        if self._query:
            raise ProtocolError("This socket carries one query; open another.")
        self._query = AudioQuery(control.mode)
        self._resampler = LiveResampler(control.rate_hz)
        return [Hello(protocol.VERSION, control.token or self._token), control]

    def encode(self, reply: FromServer) -> str:
        """A reply as a JSON text frame."""
        described = self._query.describe(reply) if self._query and isinstance(reply, Ranking) else reply
        return msgspec.json.encode(described).decode()

    def _hear(self, frame: bytes) -> Features:
        if not self._query or len(frame) % 4:
            raise ProtocolError("Send listen first, and then sound as 32-bit floats; see docs/http-api.md.")
        samples = np.nan_to_num(np.frombuffer(frame, "<f4")).clip(-1, 1)
        return self._query.push(self._resampler.push(samples) if len(samples) else samples)


def query_recording(state: AppState, start: StartQuery, recording: bytes) -> dict[str, object]:
    """The final ranking for the bytes of an audio file."""
    stream, query = QueryStream(state, start), AudioQuery(start.mode)
    try:
        for block in decode(io.BytesIO(recording)):
            stream.push(query.push(block))
    except UnreadableFileError as error:
        raise RefusedError(f"That file {error}.") from error
    return query.describe(stream.finish())


def teach_take(state: AppState, start: StartTake, take: bytes) -> Lessons:
    """Teach the `take` of a final ranking."""
    stream, piece_bytes = TakeStream(state, start), 256 * PITCH.itemsize
    for first in range(0, len(take), piece_bytes):
        piece = take[first : first + piece_bytes]
        stream.push(Features((first + len(piece)) / PITCH.itemsize * HOP_S, pitch=piece))
    return stream.finish()
