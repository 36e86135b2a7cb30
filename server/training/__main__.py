"""Train the melody network on one processor core. Run the same command again to resume."""

import argparse
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from humdinger.server.search.melody import lead_line
from humdinger.server.training.fitting import fit
from humdinger.server.training.lead_line import fit_lead_line
from humdinger.server.training.mixer import Mixer
from humdinger.server.training.network import export
from humdinger.server.training.stems import prepare


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m humdinger.server.training", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds voices, hum-midi and acoustics")
    parser.add_argument("--music", type=Path, required=True, help="a folder of instrumental Ogg files")
    parser.add_argument("--fonts", type=Path, required=True, nargs="+", help="General MIDI sound fonts")
    parser.add_argument("--work", type=Path, required=True, help="gets stems, checkpoints and the networks")
    parser.add_argument("--reels", type=int, default=30, help="how many times five minutes to arrange")
    parser.add_argument("--steps", type=int, default=6400)
    parser.add_argument("--lead-line-steps", type=int, default=1500, help="for the network that reads queries")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    # Sums split among threads round differently from one machine to the next.
    torch.set_num_threads(1)
    threadpool_limits(1)
    stems = prepare(options.data, options.music, options.fonts, options.reels, options.seed, options.work / "stems")
    checkpoint = options.work / f"checkpoint-{options.seed}-{options.reels}-{options.steps}.pt"
    export(fit(Mixer(stems), options.steps, options.seed, checkpoint), options.work / "network.onnx")
    small = fit_lead_line(Mixer(stems), stems.rooms, options.lead_line_steps, options.seed)
    export(small, options.work / "lead_line.onnx", lead_line.CHANNELS)
    print(f"wrote network.onnx and lead_line.onnx in {options.work}")


if __name__ == "__main__":
    main()
