"""The towers on Musical Instruments: their speed, and what a leak of the test review would seem to gain.

python -m benchmarks.towers [speed] [leak]
"""

import dataclasses
import sys
import time
import timeit
from functools import partial
from unittest import mock

import numpy as np
import polars as pl
import torch

from benchmarks.inputs import INSTRUMENTS, present
from reviewcore.settings import Settings
from streams.files import read
from trainers.evaluation import baselines, neural
from trainers.evaluation.splits import Split, as_frame, final_reviews
from trainers.towers import heads
from trainers.towers.examples import Batches, Examples
from trainers.towers.inputs import Lookup
from trainers.towers.ratings import Ratings
from trainers.towers.training import Budget


def speed(reviews):
    split, _ = Split.of(reviews, 0.8, Settings(), 0, Budget().steps)
    ids, text = split.frame["user"].unique().to_list(), split.text
    for kind in heads.KINDS:
        started, used = time.perf_counter(), time.process_time()
        tower = neural.trained(split, kind)
        wall, cpu = time.perf_counter() - started, time.process_time() - used
        print(f"{kind}: {tower.metrics['steps']} steps in {wall:.1f} s ({cpu:.1f} s of CPU)")
        encode = partial(tower.encode, "user", ids, split.frame, text)
        seconds = min(timeit.repeat(encode, number=1, repeat=3))
        print(f"  encodes {len(ids) / seconds:,.0f} users/s, or {len(split.frame) / seconds:,.0f} reviews/s")
        for count in (1, 4_000):
            rows = np.resize(encode(), (count, tower.network.width))
            seconds = min(
                timeit.repeat(partial(heads.predict, kind, tower.head, rows, rows), number=1, repeat=50)
            )
            print(f"  the head takes {seconds * 1000:.3f} ms for {count:,} pairs")


def leak(reviews):
    honest_see = Lookup.inputs_of

    def see_own_review(self, side, owners, visible):
        seen = honest_see(self, side, owners, visible)
        return dataclasses.replace(seen, document=np.column_stack([seen.document[:, 1:], visible.without]))

    split, stars = Split.of(reviews, 0.8, Settings(), 0, Budget().steps)
    whole = {(review.user, review.item): review for review in reviews}
    frame = pl.concat([split.frame, as_frame([whole[review.user, review.item] for review in split.test])])
    known = len(split.frame)
    print(f"bias: MSE {np.mean((baselines.bias(split).clip(1, 5) - stars) ** 2):.3f}")
    for kind in heads.KINDS:
        honest = neural.tower(split, kind)
        with mock.patch.object(Lookup, "inputs_of", see_own_review):
            tower = neural.trained(split, kind)
            passages = tower.passages(frame["words"], split.text)
            examples = Examples(
                tower.lookup(Ratings(frame, tower.norms, known, False)), passages, known, False
            )
            with torch.no_grad():
                batch = Batches(examples, tower.network, np.random.default_rng(0)).of(
                    np.arange(known, len(frame))
                )
                leaked = batch.predicted(tower.network).numpy()
        before, after = (np.mean((predicted - stars) ** 2) for predicted in (honest, leaked))
        print(
            f"{kind}: MSE {before:.3f}, and {after:.3f} (RMSE {after**0.5:.3f}) with the test review's text"
        )


if __name__ == "__main__" and present(INSTRUMENTS):
    for part in sys.argv[1:] or ["speed", "leak"]:
        {"speed": speed, "leak": leak}[part](final_reviews(read(INSTRUMENTS)))
