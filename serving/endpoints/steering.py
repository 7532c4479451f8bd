import time
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from reviewcore.contract.api import Receipt
from reviewcore.contract.conditions import check_aspects, parse_where
from reviewcore.contract.preview import RulePreview
from reviewcore.contract.steering import Ending, Name, NewExperiment, Placement, Policy, Rule
from reviewcore.system.access import Level
from serving.directives import send_and_wait
from serving.endpoints.ids import Id
from serving.http.endpoint import endpoint
from serving.http.replies import Refusal, Reply, encode
from serving.service import Service
from trainers.pipeline.request import MAX_N
from trainers.steering import orders
from trainers.steering.stored import SUBJECT, read_policy

_ORDERED = {
    200: "It holds for every later list, on every server.",
    202: "It is durable, and the learner has yet to reach it.",
}
_NAMING = _ORDERED | {404: "Nothing has that name."}


class NameQuery(Struct):
    name: Name


class PreviewQuery(Struct):
    user: Annotated[Id, Meta(description="Whose list. By default, an anonymous visitor's.")] | None = None
    n: Annotated[int, Meta(ge=1, le=MAX_N, description="How many items.")] = 10


class Rules(Struct):
    rules: list[Rule]


class Placements(Struct):
    placements: list[Placement]


@endpoint("GET", "/v1/admin/policy", Level.ADMIN)
async def policy(service: Service) -> Policy:
    """Give the rules, the placements, the experiments and what was adopted from them"""
    return await _policy(service)


@endpoint("GET", "/v1/admin/rules", Level.ADMIN)
async def rules(service: Service) -> Rules:
    """List the rules, oldest first"""
    return Rules((await _policy(service)).rules)


@endpoint("POST", "/v1/admin/rules", Level.ADMIN, answer=Receipt, statuses=_ORDERED)
async def set_rule(service: Service, body: Rule) -> Reply:
    """Boost, bury, pin or block the items that match

    It replaces a rule of the same name. A block always wins, and a pin never shows an unavailable item.
    """
    return await _order(service, orders.SetRule(body))


@endpoint("POST", "/v1/admin/rules/preview", Level.ADMIN)
async def preview_rule(service: Service, query: PreviewQuery, body: Rule) -> RulePreview:
    """Show a list of the rule's placement as it is, and as it would be while the rule holds

    Nothing is stored or counted.
    """
    standing = await _policy(service)
    _check(service, standing, orders.SetRule(body))
    supposed = orders.obeyed(standing, orders.SetRule(replace(body, since=None, until=None)), time.time())

    def both() -> RulePreview:
        preview = service.recommender.preview
        return RulePreview(
            *(preview(each, query.user, query.n, body.placement) for each in (standing, supposed))
        )

    return await service.on_store.here(both)


@endpoint("DELETE", "/v1/admin/rules", Level.ADMIN, answer=Receipt, statuses=_NAMING)
async def delete_rule(service: Service, query: NameQuery) -> Reply:
    """Delete a rule"""
    return await _order(service, orders.DeleteRule(query.name))


@endpoint("GET", "/v1/admin/placements", Level.ADMIN)
async def placements(service: Service) -> Placements:
    """List the placements that have defaults"""
    return Placements((await _policy(service)).placements)


@endpoint("POST", "/v1/admin/placements", Level.ADMIN, answer=Receipt, statuses=_ORDERED)
async def set_placement(service: Service, body: Placement) -> Reply:
    """Set the default filters and caps of a placement"""
    return await _order(service, orders.SetPlacement(body))


@endpoint("DELETE", "/v1/admin/placements", Level.ADMIN, answer=Receipt, statuses=_NAMING)
async def delete_placement(service: Service, query: NameQuery) -> Reply:
    """Delete a placement's defaults

    Its rules stay, and lists may still name it.
    """
    return await _order(service, orders.DeletePlacement(query.name))


@endpoint("POST", "/v1/admin/experiments", Level.ADMIN, answer=Receipt, statuses=_ORDERED)
async def start_experiment(service: Service, body: NewExperiment) -> Reply:
    """Start an experiment

    One runs at a time. A variant named `trending` lists trending items only.
    """
    return await _order(service, orders.Start(body))


@endpoint("POST", "/v1/admin/experiments/end", Level.ADMIN, answer=Receipt, statuses=_NAMING)
async def end_experiment(service: Service, body: Ending) -> Reply:
    """End an experiment, and adopt one of its variants if one is named

    The variant's settings and rules then hold for everyone. The results stay.
    """
    return await _order(service, orders.End(body.name, body.variant))


async def _policy(service: Service) -> Policy:
    return await service.on_store.here(read_policy, service.store)


def _check(service: Service, policy: Policy, order: orders.Order) -> None:
    try:
        changed = orders.obeyed(policy, order, time.time())
    except orders.NoSuch as error:
        raise Refusal(404, str(error)) from None
    service.recommender.check_policy(changed)
    for where in orders.conditions_of(order):
        check_aspects(parse_where(where), service.text.get().aspect_names)


async def _order(service: Service, order: orders.Order) -> Reply:
    _check(service, await _policy(service), order)
    done = await send_and_wait(service, SUBJECT, [order])
    if done and not isinstance(order, orders.DeleteRule | orders.DeletePlacement):
        # This fails, as it did in the learner, if another admin's order got in first.
        orders.obeyed(await _policy(service), order, time.time())
    return Reply(200 if done else 202, encode(Receipt(1, done)))
