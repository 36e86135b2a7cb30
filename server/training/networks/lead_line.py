"""The network that finds the tune in a query's harmonic sums, and its training."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.signal import fftconvolve
from torch import Tensor, nn
from torch.nn import functional

from humdinger.server.melody.salience import PITCHES
from humdinger.server.search.melody import lead_line
from humdinger.server.training.augmentation import pick
from humdinger.server.training.networks.mixer import Mixer
from humdinger.server.training.networks.network import add_broadcast, make_repeatable, melody_loss
from humdinger.shared.features.framing import Floats
from humdinger.shared.features.harmonic_sum import HarmonicSumExtractor

_WIDTH = 16
_MIXES_PER_STEP = 8
_STEPS_PER_MIX = 0.5


class LeadLineNetwork(nn.Module):
    """A causal stack of dilated convolutions, in which each layer also sees the maximum over all pitches."""

    def __init__(self) -> None:
        super().__init__()
        self.timbre = nn.Conv2d(lead_line.CHANNELS, _WIDTH, (1, 3), padding=(0, 1))
        self.register = nn.Parameter(torch.zeros(1, _WIDTH, 1, PITCHES))
        self.layers = nn.ModuleList(
            nn.Conv2d(_WIDTH, _WIDTH, 3, padding=(0, across), dilation=(along, across))
            for along, across in zip(lead_line.DILATIONS, (1, 24, 2, 4), strict=True)
        )
        self.contests = nn.ModuleList(nn.Conv2d(_WIDTH, _WIDTH, 1) for _ in lead_line.DILATIONS)
        self.pitch, self.rest = nn.Conv2d(_WIDTH, 1, 1), nn.Conv2d(_WIDTH, 1, 1)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, frames, PITCHES, CHANNELS) features to (batch, frames, PITCHES + 1) logits."""
        grid = add_broadcast(self.timbre(4 * features.permute(0, 3, 1, 2)), self.register).relu()
        for dilation, layer, contest in zip(lead_line.DILATIONS, self.layers, self.contests, strict=True):
            earlier = functional.pad(grid, (0, 0, 2 * dilation, 0))
            grid = add_broadcast(grid + layer(earlier), contest(functional.max_pool2d(grid, (1, PITCHES)))).relu()
        return torch.cat([self.pitch(grid), self.rest(functional.max_pool2d(grid, (1, PITCHES)))], dim=3)[:, 0]


def fit_lead_line(mixer: Mixer, rooms: Sequence[Floats], steps: int, seed: int) -> LeadLineNetwork:
    """Train on mixes, most of them played through a room. It takes minutes, so there is nothing to resume."""
    make_repeatable(seed)
    rng, network = np.random.default_rng(seed), LeadLineNetwork()
    examples = []
    for _ in range(round(steps / _STEPS_PER_MIX)):
        samples, *labels = mixer.mix(rng)
        if rng.random() < 0.8:
            samples = fftconvolve(samples, pick(rng, rooms))[: len(samples)]
        sums = HarmonicSumExtractor().push(samples)
        examples.append((sums, [label[::2][: len(sums) - lead_line.LATE_FRAMES] for label in labels]))
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, steps, pct_start=0.1)
    for _ in range(steps):
        batch = [pick(rng, examples) for _ in range(_MIXES_PER_STEP)]
        logits = network(torch.from_numpy(np.stack([lead_line.features(sums) for sums, _ in batch])))
        targets = torch.from_numpy(np.array([labels for _, labels in batch], np.float32)).unbind(1)
        optimiser.zero_grad()
        melody_loss(logits[:, lead_line.LATE_FRAMES :], *targets).backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
    return network
