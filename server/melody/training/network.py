"""The melody network, its loss, and its export."""

import warnings
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from humdinger.server.melody.salience import CHANNELS, PITCHES, STEPS_PER_SEMITONE

_FINE_WIDTH = 16
_WIDTH = 32
_DILATIONS = ((1, 1), (2, 3), (4, 1), (1, 12), (6, 1))
_CLASSES = 12 * STEPS_PER_SEMITONE
_SPREAD_STEPS = 0.6


class _Overview(nn.Module):
    """Tells every pitch what the strongest of all are doing, so that they compete."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.over_time = nn.Conv2d(_WIDTH, _WIDTH, (3, 1), padding=(dilation, 0), dilation=(dilation, 1))

    def forward(self, coarse: Tensor) -> Tensor:
        return self.over_time.forward(functional.max_pool2d(coarse, (1, PITCHES // 2)))


class MelodyNetwork(nn.Module):
    """(batch, frames, PITCHES, CHANNELS) features to (batch, frames, PITCHES + 1) logits.

    Nearly all the work, deciding which line is the melody, is done on a grid of 64 ms by one semitone,
    at a quarter of the cost. A thin path at full resolution then places that line exactly.
    """

    def __init__(self) -> None:
        super().__init__()
        self.timbre = nn.Conv2d(CHANNELS, _WIDTH, 1)
        self.register = nn.Parameter(torch.zeros(1, _WIDTH, 1, PITCHES // 2))
        self.down = nn.Conv2d(_WIDTH, _WIDTH, 3, stride=2, padding=1)
        self.blocks = nn.ModuleList(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=d, dilation=d) for d in _DILATIONS)
        self.overviews = nn.ModuleDict({"1": _Overview(2), "3": _Overview(5)})
        self.up = nn.Conv2d(_WIDTH, _FINE_WIDTH, 1)
        self.skip = nn.Conv2d(_WIDTH, _FINE_WIDTH, 1)
        self.pitch = nn.Conv2d(_FINE_WIDTH, 1, 1)
        self.rest = nn.Conv2d(_WIDTH, 1, 1)

    def forward(self, features: Tensor) -> Tensor:
        fine = self.timbre(features.permute(0, 3, 1, 2)).relu_()
        coarse = self.down(fine) + self.register
        for index, block in enumerate(self.blocks):
            active = coarse.relu()
            coarse = coarse + block(active)
            if str(index) in self.overviews:
                coarse = coarse + self.overviews[str(index)](active)
        coarse = coarse.relu()
        placed = (self.skip(fine) + functional.interpolate(self.up(coarse), scale_factor=2.0)).relu_()
        rest = self.rest(functional.max_pool2d(coarse, (1, PITCHES // 2)))
        rest = functional.interpolate(rest, scale_factor=(2.0, 1.0))
        return torch.cat([self.pitch(placed), rest], dim=3)[:, 0]


def melody_loss(logits: Tensor, steps: Tensor, voiced: Tensor, rests: Tensor) -> Tensor:
    """Cross-entropy of pitch class, of pitch and of "no melody", per frame.

    `steps` is the melody's place among the pitches. `voiced` and `rests` weigh the frames with and without a
    melody; both are 0 where nobody knows. The matcher folds octaves, so the class counts for most.
    """
    log_pitch = logits[..., :PITCHES].log_softmax(-1)
    target = (-0.5 * ((torch.arange(PITCHES) - steps[..., None]) / _SPREAD_STEPS) ** 2).softmax(-1)
    log_class = log_pitch.unflatten(-1, (-1, _CLASSES)).logsumexp(-2)
    class_target = target.unflatten(-1, (-1, _CLASSES)).sum(-2)
    pitch_loss = -0.7 * (class_target * log_class).sum(-1) - 0.3 * (target * log_pitch).sum(-1)
    rest_odds = logits[..., PITCHES] - logits[..., :PITCHES].logsumexp(-1)
    voicing_loss = voiced * functional.softplus(rest_odds) + rests * functional.softplus(-rest_odds)
    return (voiced * pitch_loss + 0.7 * voicing_loss).mean()


def export(network: MelodyNetwork, path: Path) -> None:
    """Write the network, ending in a softmax, for onnxruntime. The file appears whole or not at all."""
    unfinished = path.with_suffix(".part")
    with warnings.catch_warnings(action="ignore"):  # The newer exporter needs a further package.
        torch.onnx.export(
            nn.Sequential(network, nn.Softmax(-1)),
            (torch.zeros(1, 8, PITCHES, CHANNELS),),
            unfinished,
            input_names=["features"],
            output_names=["posterior"],
            dynamic_axes={"features": {1: "frames"}, "posterior": {1: "frames"}},
            opset_version=17,
            dynamo=False,
        )
    unfinished.replace(path)
