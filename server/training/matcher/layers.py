"""What the matcher's two networks share. Sequences are images one row high, which every runtime is quickest at."""

import time
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

_REPORT_STEPS = 100


def convolution(inputs: int, outputs: int, size: int, stride: int = 1, dilation: int = 1) -> nn.Conv2d:
    """A convolution in time that gives one output for each `stride` inputs."""
    padding = (dilation * (size - 1) + 1 - stride) // 2
    return nn.Conv2d(inputs, outputs, (1, size), (1, stride), (0, padding), (1, dilation))


class Residual(nn.Module):
    """A dilated convolution and a pointwise one, added to their input."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.change = nn.Sequential(
            convolution(width, width, 3, dilation=dilation), nn.ReLU(), convolution(width, width, 1)
        )

    def forward(self, sequence: Tensor) -> Tensor:
        """(batch, width, 1, steps) to the same."""
        return torch.add(sequence, self.change(sequence))


def optimising(network: nn.Module, steps: int, rate: float) -> Iterator[Callable[[Tensor], None]]:
    """For each step, a function that takes its loss and descends it. The rate warms up, holds, and falls to zero.

    The hidden matrices are updated by Muon, which gets further than Adam in the few steps that a CPU allows.
    """
    torch.set_num_threads(1)  # Sums split among threads round differently.
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    matrices = [each for each in network.parameters() if each.dim() == 4 and len(each) >= 48]
    others = [each for each in network.parameters() if all(each is not matrix for matrix in matrices)]
    # Muon takes only matrices. With channels last, this is a view of the same numbers.
    flat = [nn.Parameter(each.detach().permute(0, 2, 3, 1).view(len(each), -1)) for each in matrices]
    optimisers = [
        torch.optim.Muon(flat, rate, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, rate, betas=(0.9, 0.98), weight_decay=0),
    ]
    losses, began_s = [], time.monotonic()

    def descend(loss: Tensor) -> None:
        network.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        for view, matrix in zip(flat, matrices, strict=True):
            assert matrix.grad is not None
            view.grad = matrix.grad.permute(0, 2, 3, 1).reshape(view.shape)
        for optimiser in optimisers:
            optimiser.step()
        losses.append(loss.item())

    for step in range(steps):
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 40, 1, 1.5 * (1 - step / steps))
        yield descend
        if len(losses) == _REPORT_STEPS or step == steps - 1:
            print(
                f"step {step + 1} of {steps}: loss {sum(losses) / len(losses):.3f}, {time.monotonic() - began_s:.0f} s",
                flush=True,
            )
            losses.clear()
