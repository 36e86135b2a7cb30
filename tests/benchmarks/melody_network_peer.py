"""The melody network beside Essentia's Melodia (`pip install essentia`): speed, and pitch class."""

import time

import essentia.standard as essentia
import numpy as np
import soxr

from humdinger.server.melody.tracker import MelodyTracker
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import HOP_S, RATE_HZ
from tests.benchmarks.data import arguments
from tests.benchmarks.melody_network import excerpts, posterior_of, scores, semitones_apart, to_midi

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

    right = []
    for samples, midi in excerpts(data, ""):
        hz = melodia_hz(soxr.resample(samples, RATE_HZ, MELODIA_RATE_HZ))
        places = np.rint(np.arange(len(midi)) * HOP_S * MELODIA_RATE_HZ / MELODIA_HOP_SAMPLES).astype(int)
        guess = to_midi(hz.take(places, mode="clip"))
        hits = (semitones_apart(guess, midi) <= 0.5) & (guess > 0)
        right.append((scores(posterior_of(samples), midi)[0], 100 * hits[midi > 0].mean()))
    print("pitch class right on the excerpts: {:.1f} %, Melodia {:.1f} %".format(*np.mean(right, axis=0)))


if __name__ == "__main__":
    main()
