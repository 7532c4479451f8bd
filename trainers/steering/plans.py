"""Gives each request its variant, its plan and its placement's defaults, by the stored policy."""

import math
import time
from bisect import bisect_right
from itertools import accumulate
from typing import cast

import mmh3
import msgspec
from msgspec.structs import replace

from reviewcore.contract.conditions import parse_caps, parse_where
from reviewcore.contract.steering import MAX_PINNED, MAX_PLACEMENTS, Experiment, Placement, Policy, Rule
from reviewcore.formats.facts import id_key
from reviewcore.formats.records import Records
from trainers.pipeline.pipeline import ComponentSettings, Pipeline, settings_row
from trainers.pipeline.request import Filters, Request
from trainers.steering.matching import RuleMatches, factor_table
from trainers.steering.orders import all_rules, with_variant
from trainers.steering.plan import Pin, Plan
from trainers.steering.stored import CELL, checksum, decode_policy

_MOST_PLANS = 20 * MAX_PLACEMENTS
_HASHES = 2**32


class Assignment:
    """A unit's variant follows from a hash of it and the experiment, so that every server agrees.

    >>> from reviewcore.contract.steering import Variant
    >>> assignment = Assignment(Experiment("worth", {"a": Variant(0.9), "b": Variant(0.1)}))
    >>> round(sum(assignment.variant_of(unit) == "b" for unit in range(10_000)) / 10_000, 1)
    0.1
    """

    def __init__(self, experiment: Experiment) -> None:
        self._names, self._seed = list(experiment.variants), experiment.number % _HASHES
        *bounds, total = accumulate(variant.share for variant in experiment.variants.values())
        self._bounds = [_HASHES * bound / total for bound in bounds]

    def variant_of(self, unit: int) -> str:
        hashed = mmh3.mmh3_32_uintdigest(unit.to_bytes(8, "little", signed=True), self._seed)
        return self._names[bisect_right(self._bounds, hashed)]


class Plans:
    def __init__(self, pipeline: Pipeline, configured: ComponentSettings) -> None:
        self._pipeline, self._state, self._configured = pipeline, pipeline.state, configured
        self._is_supposed = False
        self._take(None)

    def supposing(self, policy: Policy) -> "Plans":
        """Plans that follow this policy, and not the stored one."""
        plans = Plans(self._pipeline, self._configured)
        plans._is_supposed = True
        plans._take(msgspec.msgpack.encode(policy))
        return plans

    def steer(self, request: Request, call: str, unit: int | None) -> None:
        """Without a unit, as for an anonymous visitor, the request is outside any experiment."""
        if self._state.head.policy != self._checksum and not self._is_supposed:
            self._take(*self._state.read([CELL]))
        if not self._checksum:
            return
        placement = request.filters.placement or call
        variant = self._assignment.variant_of(unit) if self._assignment and unit else None
        plan, now = self._plans.get((placement, variant)), time.time()
        if plan is None or now >= plan.expires:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            plan = self._plans[placement, variant] = self._plan(placement, variant, now)
        request.plan = plan
        if defaults := self._defaults.get(placement):
            request.filters = _with_defaults(request.filters, defaults)

    def check(self, policy: Policy) -> None:
        """Raises BadInput if a variant has a setting that no component takes."""
        for variant in policy.running.variants.values() if policy.running else ():
            self._settings(with_variant(policy, variant))

    def _take(self, packed: bytes | None) -> None:
        policy = self._policy = decode_policy(packed)
        self._matches = RuleMatches(self._pipeline, all_rules(policy))
        self._assignment = Assignment(policy.running) if policy.running else None
        self._defaults = {placement.name: _filters_of(placement) for placement in policy.placements}
        self._plans: dict[tuple[str, str | None], Plan] = {}
        self._checksum = checksum(packed)

    def _plan(self, placement: str, variant: str | None, now: float) -> Plan:
        policy, plan = self._policy, Plan(variant=variant)
        if variant and (experiment := policy.running):
            policy, plan.experiment = with_variant(policy, experiment.variants[variant]), experiment.number
        plan.settings, plan.trending_only = self._settings(policy), policy.trending_only
        for rule in (rule for rule in policy.rules if rule.placement in (None, placement)):
            since, until = cast(float, rule.since or 0.0), cast(float, rule.until or math.inf)
            plan.expires = min([plan.expires, *(moment for moment in (since, until) if moment > now)])
            if since <= now < until:
                plan.rules[self._matches.number_of(rule)] = rule
        if plan.rules:
            plan.matches, plan.factors, plan.pins = self._matches, factor_table(plan.rules), _pins(plan.rules)
            plan.blocks = [number for number, rule in plan.rules.items() if rule.action == "block"]
        return plan

    def _settings(self, policy: Policy) -> Records:
        configured, chosen = self._configured, policy.settings
        return settings_row(
            {name: {**configured.get(name, {}), **chosen.get(name, {})} for name in {*configured, *chosen}}
        )


def _pins(rules: dict[int, Rule]) -> list[Pin]:
    """Where two want one position, the older rule has it, and the other takes the next that is free."""
    pins: dict[int, Pin] = {}
    for number, rule in ((number, rule) for number, rule in rules.items() if rule.action == "pin"):
        # Items that are all to be shown keep their order. Otherwise each user gets the best of them.
        is_ordered = bool(rule.items) and not rule.where and (rule.count or MAX_PINNED) >= len(rule.items)
        position = rule.position or 1
        count = rule.count or min(len(rule.items), MAX_PINNED) or 1
        for item in map(id_key, rule.items) if is_ordered else [0] * count:
            while position in pins:
                position += 1
            pins[position] = Pin(position, number, item)
    return sorted(pins.values())


def _filters_of(placement: Placement) -> Filters:
    return Filters(
        categories=tuple(placement.category),
        exclude=tuple(placement.exclude),
        min_stars=placement.min_stars,
        where=parse_where(placement.where),
        most_per=parse_caps(placement.most_per),
    )


def _with_defaults(asked: Filters, defaults: Filters) -> Filters:
    """Conditions and exclusions add up. Otherwise what the caller gives replaces the default."""
    return replace(
        asked,
        where=defaults.where + asked.where,
        exclude=defaults.exclude + asked.exclude,
        categories=asked.categories or defaults.categories,
        most_per=asked.most_per or defaults.most_per,
        min_stars=defaults.min_stars if asked.min_stars is None else asked.min_stars,
    )
