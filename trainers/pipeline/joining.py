"""Joins the components' compiled hooks into one function, so that no Python runs between them."""

from collections.abc import Callable, Sequence
from typing import Any

from reviewcore.system.compiled import inlined

Hook = Callable[..., Any]


def in_turn(hooks: Sequence[Hook]) -> Hook:
    def both(first: Hook, rest: Hook) -> Hook:
        def run(shop: Any, on: Any) -> None:
            first(shop, on)
            rest(shop, on)

        return run

    return _join(hooks, both)


def all_of(hooks: Sequence[Hook]) -> Hook:
    """Every one runs, so that all the rows that are missing are fetched in one round trip."""
    return _join(hooks, lambda first, rest: lambda shop, on: first(shop, on) & rest(shop, on))


def any_of(hooks: Sequence[Hook]) -> Hook:
    return _join(hooks, lambda first, rest: lambda shop, on: first(shop, on) | rest(shop, on))


def all_admit(hooks: Sequence[Hook]) -> Hook:
    """These run for each candidate, where handing over the shop would cost more than they do."""
    jitted: Sequence[Any] = hooks
    return _join(
        [inlined(hook.py_func) for hook in jitted],
        lambda first, rest: lambda shop, user, on: first(shop, user, on) & rest(shop, user, on),
    )


def _join(hooks: Sequence[Hook], both: Callable[[Hook, Hook], Hook]) -> Hook:
    first, *others = hooks
    return inlined(both(first, _join(others, both))) if others else first
