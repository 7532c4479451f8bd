"""An experiment's results. Each user counts once, however many lists they were shown."""

from typing import get_args

import numpy as np
import polars as pl

from reviewcore.contract.outcomes import Estimate, ExperimentResult, VariantResult
from reviewcore.contract.steering import Experiment, Goal
from trainers.outcomes.sequential import Sample, beats, differences, margin, shares_are_off, winners

_OUTCOMES = ("lists", "clicks", "orders", "spent")
# Each as one user has it.
_MEASURES = {
    "click_through": (pl.col("clicks") / pl.col("lists")).clip(upper_bound=1),
    "conversion": (pl.col("orders") > 0).cast(pl.Float64),
    "value": pl.col("spent"),
}
_IN_WORDS = {"click_through": "click-through", "conversion": "conversion", "value": "value for each user"}


def result_of(experiment: Experiment, units: pl.DataFrame) -> ExperimentResult:
    """`units` has the sums of all experiments, by variant, unit and outcome."""
    names = list(experiment.variants)
    users = (
        units.filter(experiment=experiment.number)
        .group_by("variant", "unit")
        .agg(pl.col("amount").filter(outcome=outcome).sum().alias(outcome) for outcome in _OUTCOMES)
        .filter(pl.col("lists") > 0)
        .with_columns(**_MEASURES)
    )
    groups = [users.filter(variant=name) for name in names]
    samples = {goal: _sample(groups, goal) for goal in get_args(Goal)}
    goal, planned = samples[experiment.goal], np.array([each.share for each in experiment.variants.values()])
    gaps, margins = differences(goal)
    variants = {
        name: VariantResult(
            share=experiment.variants[name].share,
            users=group.height,
            lists=int(group["lists"].sum()),
            click_through=_estimate(samples["click_through"], n, most=1),
            conversion=_estimate(samples["conversion"], n, most=1),
            value=_estimate(samples["value"], n, most=np.inf),
            difference=_around(gaps[n, 0], margins[n, 0])
            if n and group.height and groups[0].height
            else None,
        )
        for n, (name, group) in enumerate(zip(names, groups, strict=True))
    }
    warnings = [
        f"{names[n]} has {goal.users[n] / users.height:.1%} of the users, and should have {planned[n]:.1%}: "
        "lists were lost or left unrecorded for some users, so the results may be biased."
        for n in np.flatnonzero(shares_are_off(goal.users, planned / planned.sum()))
    ]
    winner = next((names[n] for n in np.flatnonzero(winners(goal))), None)
    return ExperimentResult(
        *(experiment.name, experiment.goal, experiment.started, experiment.ended, experiment.adopted),
        variants=variants,
        winner=None if warnings else winner,
        verdict="No winner can be named, as the shares are off." if warnings else _verdict(experiment, goal),
        warnings=warnings,
    )


def _sample(groups: list[pl.DataFrame], goal: str) -> Sample:
    values = [group[goal].to_numpy() for group in groups]
    users, total, squares = np.array([(len(each), each.sum(), each @ each) for each in values], float).T
    return Sample(
        users, total, squares, max(each.max(initial=0) for each in values) if goal == "value" else 1
    )


def _estimate(sample: Sample, n: int, most: float) -> Estimate | None:
    if not sample.users[n]:
        return None
    wide = _around(sample.mean[n], margin(sample.variance, sample.users)[n])
    return Estimate(wide.mean, max(wide.low, 0.0), float(min(wide.high, most)))


def _around(mean: float, half_width: float) -> Estimate:
    return Estimate(float(mean), float(mean - half_width), float(mean + half_width))


def _verdict(experiment: Experiment, sample: Sample) -> str:
    names, measure = list(experiment.variants), _IN_WORDS[experiment.goal]
    means = [f"{mean:,.2f}" if experiment.goal == "value" else f"{mean:.2%}" for mean in sample.mean]
    for best in np.flatnonzero(winners(sample)):
        others = " and ".join(f"{means[n]} for {name}" for n, name in enumerate(names) if n != best)
        return f"{names[best]} wins: its {measure} is {means[best]}, against {others}."
    start = "There was no winner" if experiment.ended else "There is no winner yet"
    if beaten := [names[n] for n in np.flatnonzero(beats(sample).any(axis=0))]:
        return f"{start}, but another variant has a higher {measure} than {' and '.join(beaten)}."
    return (
        f"{start}: with {int(sample.users.sum()):,} users, chance can explain the differences in {measure}."
    )
