"""How often the melody network names the right pitch class, on sound that it was not trained on."""

from pathlib import Path

import numpy as np

from humdinger.server.melody.tracker import LOWEST_MIDI, NETWORK_PATH, PITCHES, MelodyTracker
from humdinger.server.training.corpora import held_out_takes
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import HOP_S, RATE_HZ
from tests.benchmarks.data import arguments

CHART_LEAD_S = 0.075
CLASSES = 24


def frame_times(samples):
    return np.arange(0, len(samples) / RATE_HZ - HOP_S, HOP_S)


def to_midi(hz):
    return np.where(hz > 0, 69 + 12 * np.log2(np.maximum(hz, 1) / 440), 0)


def songs(data):
    for path in sorted((data / "songs/library").iterdir()):
        samples = decode_whole(path)
        times = frame_times(samples) - CHART_LEAD_S
        midi = np.zeros(len(times))
        for start, end, note, _ in np.loadtxt(data / f"songs/notes/{path.stem}.csv", delimiter=",", skiprows=1):
            midi[(times >= start) & (times < end)] = note
        yield samples, midi


def excerpts(data, *prefixes):
    for path in sorted((data / "songs/excerpts").glob("*.opus")):
        if path.name.startswith(prefixes):
            samples = decode_whole(path)
            times, hz = np.loadtxt(path.with_suffix(".csv"), delimiter=",", skiprows=1).T
            yield samples, to_midi(hz[np.searchsorted(times, frame_times(samples)).clip(max=len(hz) - 1)])


def voices(data, voice_db):
    pitch = np.load(data / "voices/pitch.npz")
    for take in sorted(held_out_takes(data)):
        voice, backing = (decode_whole(data / f"voices/{side}/{take}.opus") for side in ("voice", "backing"))
        samples = voice / voice.std() + backing / backing.std() * 10 ** (-voice_db / 20)
        hz = pitch[take].astype(float).take(np.rint(100 * frame_times(samples)).astype(int), mode="clip")
        yield samples, to_midi(hz)


def sets(data):
    return {
        "songs, against their charts": songs(data),
        "excerpts: pop": excerpts(data, "pop"),
        "excerpts: opera": excerpts(data, "opera"),
        "excerpts: synthetic voice": excerpts(data, "daisy"),
        "excerpts: saxophone": excerpts(data, "jazz"),
        "excerpts: MIDI": excerpts(data, "midi"),
        "held-out voices, alone": voices(data, np.inf),
        "held-out voices, 0 dB": voices(data, 0),
        "held-out voices, -6 dB": voices(data, -6),
    }


def posterior_of(samples, network=NETWORK_PATH):
    tracker = MelodyTracker(network)
    return np.concatenate([tracker.push(samples), tracker.finish()])


def semitones_apart(a, b):
    return np.abs((a - b + 6) % 12 - 6)


def scores(posterior, midi):
    """Percent right within half a semitone; bits over chance; percent heard of melody, and in rests."""
    posterior, voiced = posterior[: len(midi)], midi > 0
    classes = posterior[voiced, :PITCHES].reshape(-1, PITCHES // CLASSES, CLASSES).sum(axis=1) + 1e-12
    classes /= classes.sum(axis=1, keepdims=True)
    near = semitones_apart(LOWEST_MIDI + np.arange(CLASSES) / 2, midi[voiced, None]) <= 0.5
    right = near[np.arange(len(near)), classes.argmax(axis=1)]
    ratios = CLASSES * (classes * near).sum(axis=1) / near.sum(axis=1)
    heard = posterior[:, PITCHES] < 0.5
    bits = np.log2(0.9 * ratios + 0.1)
    in_rests = np.nan if voiced.all() else heard[~voiced].mean()
    return 100 * right.mean(), bits.mean(), 100 * heard[voiced].mean(), 100 * in_rests


def main():
    parser = arguments(__doc__)
    parser.add_argument("--network", type=Path, default=NETWORK_PATH, help="another network.onnx")
    options = parser.parse_args()
    print(f"{'mean over recordings':30} {'right %':>8} {'bits':>6} {'melody heard %':>15} {'in rests %':>11}")
    for name, recordings in sets(options.data).items():
        rows = [scores(posterior_of(samples, options.network), midi) for samples, midi in recordings]
        right, bits, heard, false = np.nanmean(rows, axis=0)
        print(f"{name:30} {right:8.1f} {bits:6.2f} {heard:15.1f} {false:11.1f}", flush=True)


if __name__ == "__main__":
    main()
