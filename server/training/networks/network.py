"""The melody network, its loss, and its export."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from humdinger.server.melody.salience import CHANNELS, PITCHES, STEPS_PER_SEMITONE

FITTED_ON = (
    "random mixes of 82 takes of MIR-1K, arrangements of Essen tunes in three sound fonts, game music, "
    "and the rooms and noises of `acoustics`"
)

_FINE_WIDTH = 16
_NOTE_WIDTH = 32
_PHRASE_WIDTH = 48
_CLASSES = 12 * STEPS_PER_SEMITONE
_SPREAD_STEPS = 0.6


def make_repeatable(seed: int) -> None:
    """Seed PyTorch, and keep it to one thread, since sums split among threads round differently."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)


def add_broadcast(grid: Tensor, row: Tensor) -> Tensor:
    """`grid + row`, exported as a subtraction, since OpenCV cannot broadcast an ONNX `Add`."""
    return grid - (-row)


def _halving(width: int, new_width: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(width, new_width, 3, 2, 1, bias=False), nn.BatchNorm2d(new_width))


def _doubled(grid: Tensor) -> Tensor:
    return functional.interpolate(grid, scale_factor=2.0)


class _Residual(nn.Module):
    """A 3 x 3 convolution, dilated in (time, pitch), added to its input."""

    def __init__(self, width: int, dilation: tuple[int, int]) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation, bias=False)
        self.norm = nn.BatchNorm2d(width)
        nn.init.constant_(self.norm.weight, 0.5)

    def change(self, grid: Tensor) -> Tensor:
        return self.norm.forward(self.convolution(grid))

    def forward(self, grid: Tensor) -> Tensor:
        return (grid + self.change(grid)).relu_()


class _GlobalContext(_Residual):
    """A residual layer that also adds the maximum over all pitches, so that they compete."""

    def __init__(self, dilation: tuple[int, int], overview_dilation: int) -> None:
        super().__init__(_PHRASE_WIDTH, dilation)
        self.overview = nn.Conv2d(
            _PHRASE_WIDTH,
            _PHRASE_WIDTH,
            (3, 1),
            padding=(overview_dilation, 0),
            dilation=(overview_dilation, 1),
        )

    def change(self, grid: Tensor) -> Tensor:
        return add_broadcast(super().change(grid), self.overview(functional.max_pool2d(grid, (1, PITCHES // 4))))


class MelodyNetwork(nn.Module):
    """A U-Net over time and pitch.

    The hard part, deciding which line is the melody, is done where it is cheap: on a grid of notes (64 ms by a
    semitone) and one of phrases (128 ms by a tone). A thin path at full resolution then places that line exactly.
    """

    def __init__(self) -> None:
        super().__init__()
        self.timbre = nn.Conv2d(CHANNELS, _NOTE_WIDTH, 1)
        self.to_notes = _halving(_NOTE_WIDTH, _NOTE_WIDTH)
        self.register = nn.Parameter(torch.zeros(1, _NOTE_WIDTH, 1, PITCHES // 2))
        self.notes = nn.Sequential(_Residual(_NOTE_WIDTH, (1, 1)), _Residual(_NOTE_WIDTH, (2, 12)))
        self.phrases = nn.Sequential(
            _halving(_NOTE_WIDTH, _PHRASE_WIDTH),
            nn.ReLU(inplace=True),
            _GlobalContext((1, 1), overview_dilation=1),
            _GlobalContext((2, 2), overview_dilation=3),
            _Residual(_PHRASE_WIDTH, (4, 1)),
            nn.Conv2d(_PHRASE_WIDTH, _NOTE_WIDTH, 1),
        )
        self.choice = _Residual(_NOTE_WIDTH, (1, 1))
        self.from_notes = nn.Conv2d(_NOTE_WIDTH, _FINE_WIDTH, 1)
        self.from_timbre = nn.Conv2d(_NOTE_WIDTH, _FINE_WIDTH, 1)
        self.pitch = nn.Conv2d(_FINE_WIDTH, 1, 1)
        self.rest = nn.Conv2d(_NOTE_WIDTH, 1, 1)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, frames, PITCHES, CHANNELS) features to (batch, frames, PITCHES + 1) logits; 4 divides `frames`."""
        timbre = self.timbre(features.permute(0, 3, 1, 2)).relu_()
        notes = self.notes(add_broadcast(self.to_notes(timbre), self.register).relu_())
        notes = self.choice((notes + _doubled(self.phrases(notes))).relu_())
        placed = (self.from_timbre(timbre) + _doubled(self.from_notes(notes))).relu_()
        rest = _doubled(self.rest(functional.max_pool2d(notes, (1, PITCHES // 2))))[..., :1]
        return torch.cat([self.pitch(placed), rest], dim=3)[:, 0]


def melody_loss(logits: Tensor, steps: Tensor, voiced: Tensor, rests: Tensor) -> Tensor:
    """Cross-entropy of pitch class, of pitch and of "no melody", per frame.

    `steps` is the melody's place among the pitches. `voiced` and `rests` weigh the frames with and without a
    melody; both are 0 where nobody knows. The matcher folds octaves, so the class counts for most.
    """
    log_pitch = logits[..., :PITCHES].log_softmax(-1)
    target = (-0.5 * ((torch.arange(PITCHES) - steps[..., None]) / _SPREAD_STEPS) ** 2).softmax(-1)
    log_class = torch.unflatten(log_pitch, -1, (-1, _CLASSES)).logsumexp(-2)
    class_target = torch.unflatten(target, -1, (-1, _CLASSES)).sum(-2)
    pitch_loss = -0.7 * (class_target * log_class).sum(-1) - 0.3 * (target * log_pitch).sum(-1)
    rest_odds = logits[..., PITCHES] - logits[..., :PITCHES].logsumexp(-1)
    voicing_loss = voiced * functional.softplus(rest_odds) + rests * functional.softplus(-rest_odds)
    return torch.mean(voiced * pitch_loss + 0.7 * voicing_loss)


def export(network: nn.Module, path: Path, features: Sequence[str]) -> None:
    """Write a melody network as ONNX, ending in a softmax."""
    example = torch.zeros(1, 8, PITCHES, len(features))
    save_network(path, features, FITTED_ON, nn.Sequential(network, nn.Softmax(-1)), example, ("frames",))


def save_network(
    path: Path, features: Sequence[str], fitted_on: str, network: nn.Module, example: Tensor, free_axes: Sequence[str]
) -> None:
    """Write ONNX whose metadata names its input channels and its training data. `free_axes` follow the batch axis."""
    with warnings.catch_warnings(action="ignore"):  # The newer exporter needs a further package.
        torch.onnx.export(
            network.eval(),
            (example,),
            path,
            input_names=["features"],
            output_names=["output"],
            dynamic_axes={"features": dict(enumerate(free_axes, 1)), "output": {1: "rows"}},
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {"features": ", ".join(features), "fitted_on": fitted_on})
    onnx.save(model, path)
