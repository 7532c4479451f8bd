"""How often simulated experiments name a winner: `python -m benchmarks.experiments`."""

from collections.abc import Sequence

import numpy as np

from trainers.outcomes.sequential import Sample, winners

RUNS, LOOKS = 500, 30
NAIVE_Z = 1.96


def clicks(rates: Sequence[float], users: Sequence[int]) -> Sample:
    """By run, look and variant. Each user sees one list, which leaves their rate as noisy as it can be."""
    arriving = np.broadcast_to(np.array(users) // LOOKS, (RUNS, LOOKS, len(users)))
    clicked = np.random.default_rng(0).binomial(arriving, rates).cumsum(axis=1).astype(float)
    return Sample(arriving.cumsum(axis=1).astype(float), clicked, clicked, 1.0)


def purchases(rates: Sequence[float], users: Sequence[int]) -> Sample:
    """What buyers spend is log-normal, so that a few of them make much of the total."""
    buyers = clicks(rates, users)
    new = np.diff(buyers.total, axis=1, prepend=0).astype(int)
    spent = np.random.default_rng(1).lognormal(3, 1.2, new.sum())
    cells = np.repeat(np.arange(new.size), new.ravel())
    total, squares = (np.bincount(cells, spent**power, new.size).reshape(new.shape) for power in (1, 2))
    largest = np.zeros(new.size)
    np.maximum.at(largest, cells, spent)
    so_far = np.maximum.accumulate(largest.reshape(new.shape).max(axis=-1, keepdims=True), axis=1)
    return Sample(buyers.users, total.cumsum(axis=1), squares.cumsum(axis=1), so_far)


def main() -> None:
    print(f"{RUNS} runs, each looked at {LOOKS} times{'a winner':>41}{'by a z-test':>13}")
    for name, sample in {
        "click-through 5% and 5%, 25,000 users each": clicks([0.05, 0.05], [25_000] * 2),
        "click-through 0.5% and 0.5%, 45,000 and 5,000 users": clicks([0.005] * 2, [45_000, 5000]),
        "the same skewed value, 45,000 and 5,000 users": purchases([0.03] * 2, [45_000, 5000]),
        "click-through 5% and 6%, 25,000 users each": clicks([0.05, 0.06], [25_000] * 2),
    }.items():
        variance = (sample.squares / sample.users - sample.mean**2) / sample.users
        naive = np.diff(sample.mean)[..., 0] ** 2 > NAIVE_Z**2 * variance.sum(axis=-1)
        print(f"{name:<64}{winners(sample).any(axis=(1, 2)).mean():>9.1%}{naive.any(axis=1).mean():>13.1%}")


if __name__ == "__main__":
    main()
