"""Gradient descent within a budget, keeping the weights that did best on the validation pairs."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from trainers.towers.examples import BATCH, HIDDEN_SHARE, Batches, Examples
from trainers.towers.history import Floats, Rows
from trainers.towers.network import Network
from trainers.towers.validation import Best

READ_AGAIN = 256
PRETRAINING_STEPS = 30
CHECK_EVERY = 30
PATIENCE = 3
L2 = 1e-4


@dataclass(frozen=True)
class Budget:
    """With `seconds` None a run repeats exactly: it counts only steps, and stays on the CPU."""

    steps: int = 300
    seconds: float | None = None
    threads: int = 1


def descend(
    network: Network,
    examples: Examples,
    bias_scores: Floats,
    *,
    warm: dict[str, torch.Tensor],
    learning_rate: float,
    steps: int,
    deadline: float,
    rng: np.random.Generator,
) -> dict[str, float]:
    """`network` comes as its bias terms alone, with `bias_scores` for the validation pairs."""
    batches = Batches(examples, network, rng)
    validation = examples.rated(validation=True)
    best = Best(network, batches, validation, examples.stars(validation), bias_scores)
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
            loss = (batch.predicted(network, shown) - batch.stars).square().mean()
            unchecked += 1
        optimiser.zero_grad()
        size = sum(weight.square().sum() for name, weight in network.head().items() if name != "offset")
        torch.autograd.backward(loss + L2 * size)
        optimiser.step()
        step += 1
        if unchecked == interval:
            failures, unchecked = 0 if best.check(step) else failures + 1, 0
    if unchecked:
        best.check(step)
    best.restore()
    return {"validation_mse": best.error, "steps": step, "best_step": best.step, "trust": best.trust}


def _shuffled(rows: Rows, rng: np.random.Generator) -> Iterator[Rows]:
    while True:
        yield from np.array_split(rng.permutation(rows), -(-len(rows) // BATCH))
