"""Gradient descent within a budget, keeping the weights that did best on the validation pairs."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from trainers.towers.examples import BATCH, MASKED_SHARE, Batches, Examples
from trainers.towers.history import SIDES, Floats, Rows
from trainers.towers.network import Network, seeded
from trainers.towers.validation import EarlyStopping

READ_AGAIN = 256  # the reviews of a batch through which the gradient flows
PRETRAINING_STEPS = 30
PRETRAINING_PART = 5  # a short training gives it only one step in so many
CHECK_EVERY = 30  # steps between validations, at least
PATIENCE = 3  # validations in a row without a gain
PATIENT_PART = 3  # a short training waits for one through only this part of its steps
L2 = 1e-4  # on the head's weights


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
    validation = examples.validation_rows
    stopping = EarlyStopping(network, batches, validation, examples.stars(validation), bias_scores)
    with seeded(rng):
        network.break_symmetry()
    if warm:
        network.load_state_dict(warm, strict=False)
        stopping.check(0)
    pretraining = min(PRETRAINING_STEPS, steps // PRETRAINING_PART) if network.pretrains and not warm else 0
    interval = max(CHECK_EVERY, examples.known // (2 * BATCH))  # a check reads about every review again
    optimiser = torch.optim.Adam(network.parameters(), learning_rate, fused=True)
    patience = max(1, min(PATIENCE, steps // (PATIENT_PART * CHECK_EVERY)))
    step = unchecked = failures = 0
    for pairs in itertools.islice(_shuffled(examples.training_rows, rng), steps):
        if failures == patience or time.monotonic() + stopping.seconds > deadline:
            break
        network.train()
        if step < pretraining:
            batch = batches.of(pairs, READ_AGAIN * network.pretraining_reads)
            loss = network.pretraining_loss(batch.table, batch.views, batch.stars)
        else:
            batch = batches.of(pairs, READ_AGAIN)
            shown = batch.stars.new_tensor(rng.random((len(SIDES), len(pairs), 1)) > MASKED_SHARE)
            loss = (batch.predicted(network, shown) - batch.stars).square().mean()
            unchecked += 1
        optimiser.zero_grad()
        size = sum(weight.square().sum() for name, weight in network.head().items() if name != "offset")
        torch.autograd.backward(loss + L2 * size)
        optimiser.step()
        step += 1
        if unchecked == interval:
            failures, unchecked = 0 if stopping.check(step) else failures + 1, 0
    if unchecked:
        stopping.check(step)
    stopping.restore()
    return {
        "validation_mse": stopping.error,
        "steps": step,
        "best_step": stopping.step,
        "trust": stopping.trust,
    }


def _shuffled(rows: Rows, rng: np.random.Generator) -> Iterator[Rows]:
    while True:
        yield from np.array_split(rng.permutation(rows), -(-len(rows) // BATCH))
