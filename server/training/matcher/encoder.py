"""The encoder network, trained through the Viterbi path to prefer the right passage over the others in its batch."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, IterableDataset

from humdinger.server.search.melody import viterbi
from humdinger.server.search.melody.embedding import (
    CHANNELS,
    COST,
    DIMENSIONS,
    JUMP_COST,
    STRIDE,
    WEIGHT,
    HumEmbedding,
    hum_rows,
    interval_features,
    track_rows,
)
from humdinger.server.training.matcher.layers import Residual, convolution, optimising
from humdinger.server.training.matcher.pairs import Pairs

BATCH = 3 * viterbi.LANES
HUM_STEPS = 144
"""9 s. Longer hums cost more, and are so easy to tell apart that they teach little."""

_FINE_WIDTH, _WIDTH = 64, 128
_DILATIONS = (1, 2, 1, 3, 1)
_RIVALS = 12  # The others have too little of the softmax to matter.
_MARGIN = 3.0  # It stands in for the many more rivals of a real library.


class Encoder(nn.Module):
    """(batch, rows, `CHANNELS`) to (batch, rows / `STRIDE`, outputs). One network serves hums and tracks."""

    def __init__(self) -> None:
        super().__init__()
        self.enter = convolution(CHANNELS, _FINE_WIDTH, 1)
        self.fine = convolution(_FINE_WIDTH, _FINE_WIDTH, 3)
        self.down = convolution(_FINE_WIDTH, _WIDTH, 2 * STRIDE, stride=STRIDE)
        self.blocks = nn.Sequential(*(Residual(_WIDTH, dilation) for dilation in _DILATIONS))
        self.leave = convolution(_WIDTH, JUMP_COST + 1, 1)
        self.log_scale = nn.Parameter(torch.tensor(2.0))

    def forward(self, features: Tensor) -> Tensor:
        """The unit vector, then the weight and the two costs."""
        fine = (6 * self.enter(features[:, None].permute(0, 3, 1, 2))).relu()
        output = self.leave(self.blocks(self.down(fine + self.fine(fine).relu())))[:, :, 0].transpose(1, 2).float()
        vectors, weight, cost, jump_cost = output.split([DIMENSIONS, 1, 1, 1], dim=2)
        vectors = vectors * (vectors * vectors).sum(2, keepdim=True).rsqrt()
        return torch.cat([vectors, (weight + 1).sigmoid(), 1.5 * (cost - 2).sigmoid(), 6 * jump_cost.sigmoid()], dim=2)


class _Batches(IterableDataset[Any]):
    def __init__(self, pairs: Pairs, seed: int) -> None:
        self._pairs, self._seed = pairs, seed

    def __iter__(self) -> Iterator[tuple[Tensor, ...]]:
        rng = np.random.default_rng(self._seed)
        while True:
            hums, passages, songs = zip(*(self._pairs.draw(rng) for _ in range(BATCH)), strict=True)
            yield (
                *_padded([hum_rows(hum) for hum in hums], self._pairs.hum_steps),
                *_padded([track_rows(passage) for passage in passages], self._pairs.passage_states),
                torch.tensor(songs),
            )


def fit_encoder(pairs: Pairs, steps: int, seed: int) -> Encoder:
    """Train on `steps` batches, which a second process draws meanwhile."""
    torch.manual_seed(seed)
    network = Encoder()
    batches = iter(DataLoader(_Batches(pairs, seed), batch_size=None, num_workers=1))
    for descend in optimising(network, steps, 2.5e-3):
        hum_features, hum_steps, track_features, track_steps, songs = next(batches)
        with torch.autocast("cpu", torch.bfloat16):
            hums, tracks = network(hum_features), network(track_features)
        is_in_track = (torch.arange(tracks.shape[1]) < track_steps[:, None])[..., None]
        scores = _scores(hums, hum_steps, torch.where(is_in_track, tracks, _PAST_THE_END), songs)
        logits = scores * network.log_scale.exp() / hum_steps[:, None].sqrt()
        logits[:, 0] -= _MARGIN
        descend(functional.cross_entropy(logits, torch.zeros(BATCH, dtype=torch.long)))
    return network


_PAST_THE_END = functional.one_hot(torch.tensor(COST), JUMP_COST + 1).float()


def _padded(all_rows: list[Any], length: int) -> tuple[Tensor, Tensor]:
    features = torch.empty(len(all_rows), length, CHANNELS, dtype=torch.bfloat16)
    for place, rows in enumerate(all_rows):
        features[place] = torch.from_numpy(interval_features(np.pad(rows, ((0, length - len(rows)), (0, 0)))))
    return features, torch.tensor([-(-len(rows) // STRIDE) for rows in all_rows])


def _scores(hums: Tensor, hum_steps: Tensor, tracks: Tensor, songs: Tensor) -> Tensor:
    """(hums, 1 + `_RIVALS`): the scores of the right passage and the best wrong ones, as sums along their paths."""
    vectors = hums[..., :WEIGHT] * hums[..., WEIGHT, None]
    passages = torch.cat([tracks[..., :WEIGHT], tracks[..., COST, None]], dim=2)
    chosen, paths = _best_paths(vectors.detach(), hums.detach(), hum_steps, passages.detach(), songs)
    states, moves = paths.unbind(3)
    places = chosen[..., None] * tracks.shape[1] + states
    similarity = (functional.embedding(places, tracks[..., :WEIGHT].flatten(0, 1)) * vectors[:, None]).sum(3)
    skipped = tracks[..., COST].cumsum(1).flatten()
    costs = torch.where(moves == viterbi.STAY, hums[:, None, :, COST], hums[:, None, :, JUMP_COST])[..., 1:]
    costs = torch.where(
        moves[..., 1:] == viterbi.ADVANCE, skipped[places[..., 1:] - 1] - skipped[places[..., :-1]], costs
    )
    is_in_hum = (torch.arange(hums.shape[1]) < hum_steps[:, None])[:, None]
    return ((similarity - functional.pad(costs, (1, 0))) * is_in_hum).sum(2)


def _best_paths(
    vectors: Tensor, hums: Tensor, hum_steps: Tensor, passages: Tensor, songs: Tensor
) -> tuple[Tensor, ...]:
    groups = [group.permute(1, 2, 0).contiguous().numpy() for group in torch.split(passages, viterbi.LANES)]
    best = np.empty((len(groups), hums.shape[1], passages.shape[1], viterbi.LANES), np.float32)
    chosen, paths = np.empty((BATCH, 1 + _RIVALS), int), np.zeros((BATCH, 1 + _RIVALS, hums.shape[1], 2), int)
    is_same_song = (songs[:, None] == songs).numpy()
    for place, steps in enumerate(hum_steps.tolist()):
        parts = vectors[place, :steps], hums[place, :steps, COST], hums[place, :steps, JUMP_COST]
        hum = HumEmbedding(*(part.contiguous().numpy() for part in parts))
        scores = np.concatenate([viterbi.forward(hum, *each) for each in zip(groups, best, strict=True)])
        scores[is_same_song[place]], scores[place] = -np.inf, np.inf
        chosen[place] = np.argsort(-scores)[: 1 + _RIVALS]
        for rank, (group, lane) in enumerate(divmod(other, viterbi.LANES) for other in chosen[place].tolist()):
            paths[place, rank, :steps] = viterbi.backtrace(hum, groups[group], best[group], lane)
    return torch.from_numpy(chosen), torch.from_numpy(paths)
