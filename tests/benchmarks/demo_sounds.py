"""Write the demo's synthetic hums and bands to a folder, with each one's sound class in its name."""

import argparse
from pathlib import Path

import soxr
from scipy.io import wavfile

from humdinger.agent.demo import synthesis, tunes
from humdinger.shared.features.framing import RATE_HZ


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for seed, tune in enumerate(tunes.TUNES * 8):
        hum, band = synthesis.hum(tune, seed, octave=seed % 5 % 3 - 1), synthesis.arrange(tune, 100 + seed)
        for name, sound in ((f"{2 * seed:03}-voice.wav", hum), (f"{2 * seed + 1:03}-music.wav", band)):
            wavfile.write(folder / name, RATE_HZ, soxr.resample(sound, synthesis.RATE_HZ, RATE_HZ))


if __name__ == "__main__":
    main()
