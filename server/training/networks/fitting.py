"""The training loop, which can be stopped and resumed without changing its result."""

import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from humdinger.server.melody.salience import harmonic_features
from humdinger.server.training.networks.mixer import Mixer
from humdinger.server.training.networks.network import MelodyNetwork, make_repeatable, melody_loss

_MIXES_PER_STEP = 6
_STEPS_PER_CHECKPOINT = 250
_WARM_UP_STEPS = 50
_DECAYING_SHARE = 0.2


class _Muon(torch.optim.SGD):
    """Momentum, with each layer's update made orthogonal (Jordan and others, 2024).

    PyTorch's own takes no convolutions, and computes in a 16-bit format that most processors emulate.
    """

    def __init__(self, weights: Iterable[Tensor], rate: float, decay: float) -> None:
        super().__init__(weights, lr=rate, momentum=0.95, weight_decay=decay)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
            velocity.lerp_(weight.grad, 1 - group["momentum"])
            update = weight.grad.lerp(velocity, group["momentum"]).flatten(1)
            update /= update.norm() + 1e-12
            for _ in range(5):  # Newton-Schulz: every singular value goes to about 1.
                gram = update @ update.T
                update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(update.view(weight.shape), alpha=group["lr"])


def draw_batch(mixer: Mixer, seed: int, step: int) -> tuple[Tensor, ...]:
    """The batch for a step, which depends only on the seed: features, then the labels that `melody_loss` takes."""
    rng = np.random.default_rng([seed, step])
    mixes = [mixer.mix(rng) for _ in range(_MIXES_PER_STEP)]
    columns = zip(*((harmonic_features(mix.samples), *mix[1:]) for mix in mixes), strict=True)
    return tuple(torch.from_numpy(np.stack(column, dtype=np.float32)) for column in columns)


def fit(mixer: Mixer, steps: int, seed: int, checkpoint: Path) -> MelodyNetwork:
    """Train the melody network for `steps` in all, going on from `checkpoint` if it exists."""
    make_repeatable(seed)
    network = MelodyNetwork()
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    named = dict(network.named_parameters())
    layers = [name for name, weight in named.items() if weight.ndim == 4 and len(weight) > 1]
    optimisers = [
        _Muon([named.pop(name) for name in layers], rate=0.007, decay=0.02),
        torch.optim.AdamW(named.values(), lr=0.003, weight_decay=0),
    ]
    stateful: list[MelodyNetwork | torch.optim.Optimizer] = [network, *optimisers]
    done = 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint)
        for part, state in zip(stateful, states, strict=True):
            part.load_state_dict(state)

    losses, started_s = [], time.process_time()
    for step in range(done + 1, steps + 1):
        features, *labels = draw_batch(mixer, seed, step)
        loss = melody_loss(network(features), *labels)
        network.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        share = min(step / _WARM_UP_STEPS, 1, (steps + 1 - step) / (_DECAYING_SHARE * steps))
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = share * optimiser.defaults["lr"]
            optimiser.step()
        losses.append(loss.item())
        if step % _STEPS_PER_CHECKPOINT == 0 or step == steps:
            unfinished = checkpoint.with_suffix(".part")
            torch.save((step, [part.state_dict() for part in stateful]), unfinished)
            unfinished.replace(checkpoint)
            spent_s = time.process_time() - started_s
            print(f"step {step} of {steps}: loss {np.mean(losses):.3f}, {spent_s:.0f} s of CPU", flush=True)
            losses.clear()
    return network
