"""The training loop of both networks."""

import copy
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from dateline.console import progress

MIN_STEPS = 300  # A small site gets more epochs.
_CHECKS = 10


def train_network(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    steps: int,
    batches: Iterator[np.ndarray],
    loss: Callable[[np.ndarray], Tensor],
    check: Callable[[], float],
) -> None:
    """Leave the network as it was when `check` was highest. Each learning rate is a peak."""

    def checked() -> float:
        network.eval()
        with torch.no_grad():
            return check()

    peaks = [group["lr"] for group in optimiser.param_groups]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, peaks, steps, pct_start=0.1)
    best = checked(), copy.deepcopy(network.state_dict())
    with progress("Training", steps) as advance:
        for left, cases in zip(reversed(range(steps)), batches, strict=False):
            network.train()
            optimiser.zero_grad()
            loss(cases).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            advance(1)
            if left % (steps // _CHECKS) == 0 and (score := checked()) >= best[0]:
                best = score, copy.deepcopy(network.state_dict())
    network.load_state_dict(best[1])
    network.eval()
