"""The monitor's stream: spectral peaks go to the server, and plays come back."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import nullcontext, suppress

from humdinger.agent.capture import microphone
from humdinger.agent.capture.conversion import BlockConverter
from humdinger.agent.network.client import Connection
from humdinger.agent.streaming.events import EventQueue
from humdinger.shared.clock import steady_s
from humdinger.shared.errors import MicrophoneError, RefusedError, ServerError
from humdinger.shared.features.activity import ActivityDetector
from humdinger.shared.features.framing import RATE_HZ, Floats
from humdinger.shared.features.peaks import PeakExtractor
from humdinger.shared.features.stream import FeatureWriter
from humdinger.shared.messages import End, Features, Plays, StartMonitor
from humdinger.shared.protocol import MAX_MONITOR_S

BLOCK_S = 0.5
_HANGOVER_S = 8.0  # Longer keeps a play through quieter passages, and sends more after the music ends.
_LEAD_IN_BLOCKS = 6  # Sound is recognised as such only after it has begun.
_SLEPT_S = 10.0  # A gap this long is sleep. Shorter would also restart the stream on a busy machine.


def microphone_sound(choice: int | str | None, on_open: Callable[[str], None]) -> Generator[Floats]:
    """Yield the microphone's sound in blocks of about `BLOCK_S`.

    Raises `MicrophoneError` when the microphone stops, or the machine has slept.
    """
    events, converter = EventQueue(), BlockConverter()
    blocks: list[microphone.Block] = []
    with microphone.capturing(choice, events.deliver) as device:
        on_open(device.name)
        last_s = steady_s()
        while True:
            blocks += events.take()[0]
            # The stream's clock stands still in sleep, and would give every later play the wrong time.
            if steady_s() - last_s > _SLEPT_S:
                raise MicrophoneError("Listening was interrupted while the machine slept.")
            last_s = steady_s()
            if len(blocks) * microphone.BLOCK_S >= BLOCK_S:
                yield converter.push(blocks)
                blocks = []


def audible(blocks: Iterable[Floats]) -> Iterator[Features | None]:
    """Gate live sound: yield the peaks of each block, or None in silence. It ends at `MAX_MONITOR_S`."""
    writer, activity = FeatureWriter("monitor"), ActivityDetector()
    held: deque[Features] = deque(maxlen=_LEAD_IN_BLOCKS)
    for block in blocks:
        features = writer.push(block)
        if writer.heard_s > MAX_MONITOR_S:
            return
        activity.push(features)
        held.append(Features(writer.heard_s, peaks=features.peaks.tobytes()))
        if activity.sound_s and activity.silent_for_s < _HANGOVER_S:
            yield from held
            held.clear()
        else:
            yield None


def _all_peaks(blocks: Iterable[Floats]) -> Iterator[Features]:
    """Telling sound from silence would double the work on a file, and spare no server's night."""
    extractor, samples = PeakExtractor(), 0
    for block in blocks:
        if (samples := samples + len(block)) > MAX_MONITOR_S * RATE_HZ:
            return
        yield Features(samples / RATE_HZ, peaks=extractor.push(block).tobytes())


def follow(
    connection: Connection, start: StartMonitor, blocks: Iterable[Floats], report: Callable[[Plays], None]
) -> None:
    """Stream the blocks until they end or the server is lost, and pass the plays that it finds to `report`."""
    connection.send(start)
    refused = False
    try:
        for message in audible(blocks) if start.live else _all_peaks(blocks):
            if message:
                connection.send(message)
            while plays := connection.poll(Plays):
                report(plays)
    except RefusedError:
        refused = True  # Then no end is answered.
        raise
    finally:
        if not refused:
            with suppress(ServerError) if start.live else nullcontext():
                _finish(connection, report)


def _finish(connection: Connection, report: Callable[[Plays], None]) -> None:
    connection.send(End())
    while not (plays := connection.receive(Plays)).final:
        report(plays)
    report(plays)
