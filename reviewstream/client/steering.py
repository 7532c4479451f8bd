"""Calls for rules, placements, experiments and outcomes. All but the last need the admin key."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any, Literal

import msgspec

from reviewcore.contract.api import Receipt
from reviewcore.contract.outcomes import ExperimentResult, ExperimentResults, Outcomes
from reviewcore.contract.preview import RulePreview
from reviewcore.contract.steering import Goal, Policy, Rule, Variant
from reviewstream.client.connection import Connection, texts


class SteeringCalls:
    _connection: Connection

    def policy(self) -> Policy:
        """The rules, the placements, the experiments and what was adopted from them."""
        return self._connection.call("GET", "/v1/admin/policy", Policy)

    def set_rule(
        self,
        name: str,
        action: Literal["boost", "bury", "pin", "block"],
        where: Iterable[str] = (),
        *,
        items: Iterable[str] = (),
        placement: str | None = None,
        since: date | float | str | None = None,
        until: date | float | str | None = None,
        factor: float | None = None,
        position: int | None = None,
        count: int | None = None,
    ) -> Receipt:
        """Adds a rule, or replaces the one of that name."""
        scope = {"where": texts(where), "items": texts(items), "placement": placement}
        detail = {"since": since, "until": until, "factor": factor, "position": position, "count": count}
        return self._post("rules", name=name, action=action, **scope, **detail)

    def preview_rule(
        self, rule: Rule | Mapping[str, Any], user: str | None = None, n: int = 10
    ) -> RulePreview:
        """The user's list as it is, and as it would be under the rule. Nothing is stored."""
        path, body = "/v1/admin/rules/preview", msgspec.json.encode(rule)
        return self._connection.call("POST", path, RulePreview, {"user": user, "n": n}, body=body)

    def delete_rule(self, name: str) -> Receipt:
        return self._connection.call("DELETE", "/v1/admin/rules", Receipt, {"name": name})

    def set_placement(
        self,
        name: str,
        *,
        where: Iterable[str] = (),
        most_per: Iterable[str] = (),
        categories: Iterable[str] = (),
        exclude: Iterable[str] = (),
        min_stars: float | None = None,
    ) -> Receipt:
        """Sets the filters and caps that the placement's lists have by default."""
        lists = {"where": where, "most_per": most_per, "category": categories, "exclude": exclude}
        given = {field: texts(values) for field, values in lists.items()}
        return self._post("placements", name=name, min_stars=min_stars, **given)

    def delete_placement(self, name: str) -> Receipt:
        return self._connection.call("DELETE", "/v1/admin/placements", Receipt, {"name": name})

    def start_experiment(
        self, name: str, variants: Mapping[str, Variant | Mapping[str, Any]], goal: Goal = "click_through"
    ) -> Receipt:
        """For example with `{"default": {"share": 0.9}, "trending": {"share": 0.1}}`."""
        return self._post("experiments", name=name, variants=variants, goal=goal)

    def experiments(self) -> list[ExperimentResult]:
        """The results of each, newest first."""
        return self._connection.call("GET", "/v1/admin/experiments", ExperimentResults).experiments

    def experiment(self, name: str) -> ExperimentResult:
        found = self._connection.call("GET", "/v1/admin/experiments", ExperimentResults, {"name": name})
        return found.experiments[0]

    def end_experiment(self, name: str, adopt: str | None = None) -> Receipt:
        """The settings and rules of the variant `adopt` then hold for everyone."""
        return self._post("experiments/end", name=name, variant=adopt)

    def outcomes(self, days: int = 30, placement: str | None = None) -> Outcomes:
        """What the lists of the last days have earned."""
        return self._connection.call("GET", "/v1/outcomes", Outcomes, {"days": days, "placement": placement})

    def _post(self, path: str, **body: object) -> Receipt:
        return self._connection.call("POST", f"/v1/admin/{path}", Receipt, body=msgspec.json.encode(body))
