"""The verifier network, trained on the wrong passages that the rest of the cascade likes best."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from humdinger.server.kernels.parallel import ParallelMap
from humdinger.server.search.interface import SegmentView
from humdinger.server.search.melody.corpus import PASSAGE, MelodyCorpus
from humdinger.server.search.melody.embedding import STRIDE, embed_hum
from humdinger.server.search.melody.matching import FEWEST_VERIFIED, alignments, shortlist
from humdinger.server.search.melody.verifier import FEATURES, padded
from humdinger.server.search.melody.windows import WINDOW_STEPS
from humdinger.server.training.augmentation import pick
from humdinger.server.training.libraries import melody_view
from humdinger.server.training.matcher.encoder import HUM_STEPS
from humdinger.server.training.matcher.layers import Residual, convolution, optimising
from humdinger.server.training.matcher.material import Material
from humdinger.server.training.matcher.pairs import Pairs, song_number
from humdinger.server.training.matcher.rivals import record_name

_WIDTH, _SUMMARY = 64, 32
_BATCH = 32
_BEST_RIVALS, _FURTHER_RIVALS = 5, 3
# Each further rival is a sample, and stands for many. Without this, a good Viterbi score would seem to tell against.
_LOG_SHARES = torch.tensor([1] * (1 + _BEST_RIVALS) + [FEWEST_VERIFIED / _FURTHER_RIVALS / 2] * _FURTHER_RIVALS).log()
_TALK_SHARE = 0.04
_FEATURE_SCALE = 24  # Examples are kept as bytes.


class Verifier(nn.Module):
    """(1, passages, steps, `FEATURES`) to (1, passages) log odds."""

    def __init__(self) -> None:
        super().__init__()
        self.steps = nn.Sequential(
            convolution(len(FEATURES), _WIDTH, 4, stride=2),
            nn.ReLU(),
            convolution(_WIDTH, _WIDTH, 2, stride=2),
            Residual(_WIDTH, 1),
            Residual(_WIDTH, 3),
            convolution(_WIDTH, _SUMMARY, 1),
        )
        self.judge = nn.Sequential(convolution(2 * _SUMMARY, _SUMMARY, 1), nn.ReLU(), convolution(_SUMMARY, 1, 1))
        self.add_up = convolution(_SUMMARY, 1, 1)

    def forward(self, features: Tensor) -> Tensor:
        """Evidence is summed over the steps that are present; a small perceptron also reads its mean."""
        grid = features.permute(0, 3, 1, 2)
        present = functional.avg_pool2d(grid[:, :1], (1, STRIDE))
        sums = (self.steps(grid) * present).float().sum(3, keepdim=True)
        means = sums * (present.float().sum(3, keepdim=True) + 4).reciprocal()
        with torch.autocast("cpu", enabled=False):
            odds = torch.add(self.add_up(sums) / 4, 4 * self.judge(torch.cat([sums / 32, means], dim=1)))
        return odds[:, 0, :, 0]


class Example(NamedTuple):
    """One hum's features for its own passage and then for wrong ones, in bytes. Some have only wrong ones."""

    features: Any
    has_right: bool


def mined(material: Material, rivals: SegmentView, count: int, rng: Generator) -> Iterator[Example]:
    """Examples from a library of `count` pairs' passages and `rival_records`, searched by the product itself."""
    sources = [Pairs(material, steps) for steps in (HUM_STEPS, WINDOW_STEPS)]
    drawn = [pick(rng, sources).draw(rng) for _ in range(count)]
    # These ids sort first, so a pair's number is its track's.
    corpus = MelodyCorpus([melody_view({f" {number:06}": pair.passage for number, pair in enumerate(drawn)}), rivals])
    songs = [pair.song for pair in drawn] + [song_number(record_name(each)) for each in corpus.track_ids[count:]]
    for number, pair in enumerate(drawn):
        is_talk = rng.random() < _TALK_SHARE
        contour = pick(rng, material.talk)[int(rng.integers(20)) :][:WINDOW_STEPS] if is_talk else pair.hum
        if rng.random() < 0.15:  # As in the first seconds of a live query.
            contour = contour[: int(rng.integers(8, 70))]
        hum = embed_hum(contour)
        leaders = shortlist(corpus, hum, ParallelMap(1))
        wrong = leaders[[songs[track] != pair.song for track in leaders["track"].tolist()]]
        # A right passage that the cascade loses is never verified, and would teach that poor scores are good.
        has_right = not is_talk and number in leaders["track"]
        further = rng.choice(wrong[_BEST_RIVALS:], _FURTHER_RIVALS + (not has_right), replace=False)
        passages = np.concatenate([np.array([(number, 0)] * has_right, PASSAGE), wrong[:_BEST_RIVALS], further])
        features = alignments(corpus, contour, hum, passages)[1]
        yield Example(np.rint(_FEATURE_SCALE * features).clip(-127, 127).astype(np.int8), has_right)


def fit_verifier(examples: list[Example], steps: int, seed: int) -> Verifier:
    """Train to put the right passage above the wrong ones, and zero between them."""
    torch.manual_seed(seed)
    rng, network = np.random.default_rng(seed), Verifier()
    by_length = sorted(examples, key=lambda each: each.features.shape[1])  # So that little of a batch is padding.
    for descend in optimising(network, steps, 3e-3):
        places = (rng.integers(len(by_length)) + rng.integers(-500, 500, _BATCH)).clip(0, len(by_length) - 1)
        batch = [by_length[place] for place in sorted(places)]
        features = np.zeros((_BATCH, *batch[-1].features.shape), np.float32)
        for row, example in zip(features, batch, strict=True):
            row[:, : example.features.shape[1]] = example.features
        with torch.autocast("cpu", torch.bfloat16):
            odds = network(torch.from_numpy(padded(np.concatenate(features) / _FEATURE_SCALE))[None]).view(_BATCH, -1)
        has_right = torch.tensor([example.has_right for example in batch])
        with_none = functional.pad(odds + _LOG_SHARES, (0, 1))
        present = functional.cross_entropy(with_none, torch.where(has_right, 0, odds.shape[1]))
        absent = with_none[:, 1:].logsumexp(1).mean()  # The same hum in a library that lacks its tune.
        descend(present + absent / 2)
    return network
