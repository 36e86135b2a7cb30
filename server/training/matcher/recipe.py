"""The whole training of the matcher, in order: each part is trained on what the parts before it make."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from humdinger.server.search.melody import confidence, embedding, verifier
from humdinger.server.training.libraries import melody_view
from humdinger.server.training.matcher.confidence import fit_confidence, gather
from humdinger.server.training.matcher.encoder import HUM_STEPS, fit_encoder
from humdinger.server.training.matcher.material import Material
from humdinger.server.training.matcher.pairs import Pairs
from humdinger.server.training.matcher.rivals import rival_records
from humdinger.server.training.matcher.verifier import Example, fit_verifier, mined
from humdinger.server.training.networks.network import save_network
from humdinger.server.training.saving import save_weights

FITTED_ON = (
    "real hums of `hum-train` and of the training songs of `hum-anywhere`; simulated hums of `pop-tunes/train`, of "
    "Essen tunes and of `records`; mixes rendered with 82 takes of MIR-1K; synthetic speech; and the rooms and noises "
    "of `acoustics`"
)

_MINERS = 2
_RIVALS_PER_RECORD = 4


class Effort(NamedTuple):
    """How long each part is trained."""

    encoder_steps: int = 8000
    mining_rounds: int = 7
    """For each of two processes."""
    pairs_per_round: int = 4000
    verifier_steps: int = 3500


def train(material: Material, work: Path, effort: Effort, seed: int) -> None:
    """Write the three weight files to `work`. A network that is there already is kept, so a run can be resumed."""
    # From here on, the product's own code runs the new networks in place of the shipped ones.
    embedding.NETWORK_PATH, verifier.NETWORK_PATH = (work / each.NETWORK_PATH.name for each in (embedding, verifier))
    if not embedding.NETWORK_PATH.exists():
        encoder = fit_encoder(Pairs(material, HUM_STEPS), effort.encoder_steps, seed)
        example = torch.zeros(1, 64, embedding.CHANNELS)
        save_network(embedding.NETWORK_PATH, embedding.FEATURES, FITTED_ON, encoder, example, ("rows",))
    if not verifier.NETWORK_PATH.exists():
        with ProcessPoolExecutor(_MINERS, get_context("spawn")) as pool:
            files = list(pool.map(partial(_mine, material, work, effort, seed), range(_MINERS)))
        examples: list[Example] = [example for file in files for example in pickle.loads(file.read_bytes())]
        judge, example = (
            fit_verifier(examples, effort.verifier_steps, seed),
            torch.zeros(1, 2, 64, len(verifier.FEATURES)),
        )
        save_network(verifier.NETWORK_PATH, verifier.FEATURES, FITTED_ON, judge, example, ("passages", "steps"))
    trials = list(gather(material, np.random.default_rng(seed)))
    (work / "trials.pickle").write_bytes(pickle.dumps(trials))
    weights = {"weights": fit_confidence(trials).round(3)}
    save_weights(work / confidence.WEIGHTS_FILE.name, confidence.FEATURES, f"held-out songs of {FITTED_ON}", weights)


def _mine(material: Material, work: Path, effort: Effort, seed: int, miner: int) -> Path:
    embedding.NETWORK_PATH = work / embedding.NETWORK_PATH.name
    if not (file := work / f"examples-{seed}-{miner}.pickle").exists():
        print(f"making {file.name}", flush=True)
        rivals = melody_view(dict(rival_records(material.library, _RIVALS_PER_RECORD)))
        rng = np.random.default_rng([seed, miner])
        rounds = (mined(material, rivals, effort.pairs_per_round, rng) for _ in range(effort.mining_rounds))
        file.write_bytes(pickle.dumps([example for examples in rounds for example in examples]))
    return file
