"""The melody network's speed beside Essentia's Melodia (`pip install essentia`)."""

import time

import essentia.standard as essentia
import numpy as np
import soxr

from humdinger.server.melody.tracker import MelodyTracker
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import RATE_HZ
from tests.benchmarks.data import arguments

MELODIA_RATE_HZ = 44_100
MELODIA_HOP_SAMPLES = 128
BLOCK_SAMPLES = 8 * RATE_HZ


def melodia_hz(samples_44k):
    """With the settings that Essentia recommends, and a guess where it hears no melody."""
    melodia = essentia.PredominantPitchMelodia(frameSize=2048, hopSize=MELODIA_HOP_SAMPLES, guessUnvoiced=True)
    return np.abs(melodia(essentia.EqualLoudness()(samples_44k))[0])


def track(samples):
    tracker = MelodyTracker()
    for start in range(0, len(samples), BLOCK_SAMPLES):
        tracker.push(samples[start : start + BLOCK_SAMPLES])
    tracker.finish()


def cpu_s(function, samples):
    started = time.process_time()
    function(samples)
    return time.process_time() - started


def main():
    data = arguments(__doc__).parse_args().data
    songs = [decode_whole(path) for path in sorted((data / "songs/library").iterdir())[:3]]
    track(songs[0][:BLOCK_SAMPLES])
    ours = peers = 0
    for samples in songs:
        ours += cpu_s(track, samples)
        peers += cpu_s(melodia_hz, soxr.resample(samples, RATE_HZ, MELODIA_RATE_HZ))
    heard_s = sum(map(len, songs)) / RATE_HZ
    print(f"times real time on one core, without decoding: {heard_s / ours:.0f}, Melodia {heard_s / peers:.1f}")
    print(f"{peers / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
