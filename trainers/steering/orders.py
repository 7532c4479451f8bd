"""The changes to the policy. Each travels through the log as a directive's body, in JSON."""

import math
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from reviewcore.contract.conditions import parse_caps, parse_where
from reviewcore.contract.events import BadEvent, to_time
from reviewcore.contract.steering import (
    HOLDOUT,
    KEPT_EXPERIMENTS,
    MAX_PLACEMENTS,
    MAX_RULES,
    Experiment,
    NewExperiment,
    Placement,
    Policy,
    Rule,
    Variant,
)
from reviewcore.errors import BadInput
from trainers.pipeline.request import MAX_CATEGORIES

Named = TypeVar("Named", Rule, Placement, Experiment)
_SHARES_TOLERANCE = 0.011  # three shares of 0.33 will do


class _Order(Struct, tag_field="order", forbid_unknown_fields=True):
    pass


class SetRule(_Order, tag="set_rule"):
    rule: Rule


class DeleteRule(_Order, tag="delete_rule"):
    name: str


class SetPlacement(_Order, tag="set_placement"):
    placement: Placement


class DeletePlacement(_Order, tag="delete_placement"):
    name: str


class Start(_Order, tag="start"):
    experiment: NewExperiment


class End(_Order, tag="end"):
    name: str
    adopted: str | None = None


Order = SetRule | DeleteRule | SetPlacement | DeletePlacement | Start | End


class NoSuch(BadInput):
    """An order names something that the policy does not have."""


def obeyed(policy: Policy, order: Order, time: float) -> Policy:
    """The policy after the order, or BadInput that says why it cannot be followed."""
    match order:
        case SetRule(rule):
            policy = replace(policy, rules=_with(policy.rules, _checked_rule(rule)))
        case DeleteRule(name):
            policy = replace(policy, rules=_without(policy.rules, named(policy.rules, name, "rule")))
        case SetPlacement(placement):
            policy = replace(policy, placements=_with(policy.placements, _checked_placement(placement)))
        case DeletePlacement(name):
            gone = named(policy.placements, name, "placement")
            policy = replace(policy, placements=_without(policy.placements, gone))
        case Start(experiment):
            policy = _started(policy, experiment, time)
        case End(name, adopted):
            policy = _ended(policy, named(policy.experiments, name, "experiment"), adopted, time)
    if len(all_rules(policy)) > MAX_RULES:
        raise BadInput(f"there can be at most {MAX_RULES} rules, with those of the running experiment")
    if len(policy.placements) > MAX_PLACEMENTS:
        raise BadInput(f"there can be at most {MAX_PLACEMENTS} placements")
    return policy


def conditions_of(order: Order) -> list[list[str]]:
    match order:
        case SetRule(each) | SetPlacement(each):
            return [each.where]
        case Start(experiment):
            return [rule.where for variant in experiment.variants.values() for rule in variant.rules]
    return []


def all_rules(policy: Policy) -> list[Rule]:
    variants = policy.running.variants.values() if policy.running else ()
    return [*policy.rules, *(rule for variant in variants for rule in variant.rules)]


def with_variant(policy: Policy, variant: Variant) -> Policy:
    rules = [rule for rule in policy.rules if rule.name not in variant.without]
    for rule in variant.rules:
        rules = _with(rules, rule)
    changed = {name: policy.settings.get(name, {}) | values for name, values in variant.settings.items()}
    trending_only = policy.trending_only if variant.trending_only is None else variant.trending_only
    return replace(policy, rules=rules, settings=policy.settings | changed, trending_only=trending_only)


def named(among: list[Named], name: str, kind: str) -> Named:
    for each in among:
        if each.name == name:
            return each
    raise NoSuch(f"no {kind} is named {name!r}")


def _with(among: list[Named], new: Named) -> list[Named]:
    kept = _without(among, new)
    kept.append(new)
    return kept


def _without(among: list[Named], gone: Named) -> list[Named]:
    return [each for each in among if each.name != gone.name]


def _checked_rule(rule: Rule) -> Rule:
    if not (parse_where(rule.where) or rule.items):
        raise BadInput(f"the rule {rule.name!r} needs `where` or `items`, to say which items it is about")
    if rule.factor and rule.action not in ("boost", "bury"):
        raise BadInput(f"the rule {rule.name!r} has a `factor`, which only boost and bury take")
    if (rule.position or rule.count) and rule.action != "pin":
        raise BadInput(f"the rule {rule.name!r} has a `position` or a `count`, which only a pin takes")
    try:
        since, until = to_time(rule.since, math.inf), to_time(rule.until, math.inf)
    except BadEvent as error:
        raise BadInput(f"the `since` and `until` of the rule {rule.name!r} {error.problem}") from None
    if until is not None and until <= (since or 0):
        raise BadInput(f"the rule {rule.name!r} would never hold: its `until` is not after its `since`")
    return replace(rule, since=since, until=until)


def _checked_placement(placement: Placement) -> Placement:
    parse_where(placement.where)
    parse_caps(placement.most_per)
    if len(placement.category) > MAX_CATEGORIES:
        raise BadInput(f"a placement takes at most {MAX_CATEGORIES} categories")
    return placement


def _started(policy: Policy, new: NewExperiment, time: float) -> Policy:
    if abs(sum(variant.share for variant in new.variants.values()) - 1) > _SHARES_TOLERANCE:
        raise BadInput("the variants' shares must add up to 1")
    variants = {}
    for name, variant in new.variants.items():
        for rule in variant.without:
            named(policy.rules, rule, "rule")
        is_holdout = name == HOLDOUT and variant.trending_only is None
        rules = list(map(_checked_rule, variant.rules))
        variants[name] = replace(variant, rules=rules, trending_only=is_holdout or variant.trending_only)
    if running := policy.running:
        if (running.name, running.variants, running.goal) == (new.name, variants, new.goal):
            return policy  # the same call again
        raise BadInput(f"the experiment {running.name!r} is running: stop it, or adopt one of its variants")
    started = Experiment(new.name, variants, new.goal, time)
    return replace(policy, experiments=_with(policy.experiments, started)[-KEPT_EXPERIMENTS:])


def _ended(policy: Policy, experiment: Experiment, adopted: str | None, time: float) -> Policy:
    if adopted and adopted not in experiment.variants:
        raise NoSuch(f"the variants of {experiment.name!r} are {', '.join(experiment.variants)}")
    ended = replace(experiment, ended=experiment.ended or time, adopted=adopted or experiment.adopted)
    if adopted and experiment.adopted not in (None, adopted):
        raise BadInput(f"the variant {experiment.adopted!r} has been adopted already")
    if adopted:
        policy = with_variant(policy, experiment.variants[adopted])
    return replace(policy, experiments=[ended if each is experiment else each for each in policy.experiments])
