"""Gradient descent within a budget, keeping the weights that did best on the validation pairs."""

import copy
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from trainers.towers.bias import HIDDEN_SHARE
from trainers.towers.examples import Batches, Examples
from trainers.towers.history import Rows
from trainers.towers.network import Network

BATCH = 256
READ_AGAIN = 256
PRETRAINING_STEPS = 30
CHECK_EVERY = 30
PATIENCE = 4
L2 = 1e-4


@dataclass(frozen=True)
class Budget:
    """With `seconds` None a run repeats exactly: it counts only steps, and stays on the CPU."""

    steps: int = 300
    seconds: float | None = None
    threads: int = 1


class Best:
    """The weights with the least validation error so far."""

    def __init__(self, network: Network, batches: Batches, pairs: Rows) -> None:
        self._network, self._batches, self._pairs = network, batches, pairs
        self.error, self.step, self.seconds = np.inf, 0, 0.0
        self.weights = copy.deepcopy(network.state_dict())

    @torch.no_grad()
    def check(self, step: int) -> bool:
        started = time.monotonic()
        self._network.eval()
        self._batches.forget()
        parts = np.array_split(self._pairs, -(-len(self._pairs) // BATCH))
        errors = [float(self._batches.of(part).squared_error(self._network)) for part in parts]
        error = float(np.average(errors, weights=[len(part) for part in parts]))
        self.seconds = time.monotonic() - started
        if better := error < self.error:  # never so for NaN
            self.error, self.step, self.weights = error, step, copy.deepcopy(self._network.state_dict())
        return better


def descend(
    network: Network,
    examples: Examples,
    bias_error: float,
    *,
    warm: dict[str, torch.Tensor],
    learning_rate: float,
    steps: int,
    deadline: float,
    rng: np.random.Generator,
) -> dict[str, float]:
    """`network` comes as its bias terms alone, with `bias_error`, and stays so if nothing does better."""
    batches = Batches(examples, network, rng)
    best = Best(network, batches, examples.rated(validation=True))
    best.error = bias_error
    network.wake()
    if warm:
        network.load_state_dict(warm, strict=False)
        best.check(0)
    pretraining = min(PRETRAINING_STEPS, steps // 5) if network.pretrains and not warm else 0
    interval = max(CHECK_EVERY, examples.known // (2 * BATCH))  # a check reads about every review again
    optimiser = torch.optim.Adam(network.parameters(), learning_rate, fused=True)
    step = unchecked = failures = 0
    for pairs in itertools.islice(_shuffled(examples.rated(validation=False), rng), steps):
        if failures == PATIENCE or time.monotonic() + best.seconds > deadline:
            break
        network.train()
        if step < pretraining:
            batch = batches.of(pairs, READ_AGAIN * network.pretraining_reads)
            loss = network.pretraining_loss(batch.table, batch.views, batch.stars)
        else:
            batch = batches.of(pairs, READ_AGAIN)
            shown = batch.stars.new_tensor(rng.random((2, len(pairs), 1)) > HIDDEN_SHARE)
            loss, unchecked = batch.squared_error(network, shown), unchecked + 1
        optimiser.zero_grad()
        size = sum(weight.square().sum() for name, weight in network.head().items() if name != "offset")
        (loss + L2 * size).backward()
        optimiser.step()
        step += 1
        if unchecked == interval:
            failures, unchecked = 0 if best.check(step) else failures + 1, 0
    if unchecked:
        best.check(step)
    network.load_state_dict(best.weights)
    network.eval()
    return {"validation_mse": best.error, "steps": step, "best_step": best.step}


def _shuffled(rows: Rows, rng: np.random.Generator) -> Iterator[Rows]:
    while True:
        yield from np.array_split(rng.permutation(rows), -(-len(rows) // BATCH))
