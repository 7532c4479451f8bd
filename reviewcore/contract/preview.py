"""What a rule would do, before it is saved."""

from msgspec import Struct

from reviewcore.contract.answers import Listed


class RulePreview(Struct):
    """One user's first page. An item's `debug.rules` names the rules that touched it."""

    before: list[Listed]
    after: list[Listed]
