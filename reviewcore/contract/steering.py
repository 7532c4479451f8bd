"""How an admin steers the lists: rules, placements and experiments. docs/steering.md describes them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from reviewcore.contract.events import MAX_ID_CHARS

MAX_RULES = 256  # those of the running experiment included
MAX_RULE_ITEMS = 1000
MAX_PLACEMENTS = 50
MAX_VARIANTS = 8
MAX_PINNED = 20
KEPT_EXPERIMENTS = 20
RECOMMEND, SIMILAR, RANK = "recommend", "similar", "rank"  # the placements of lists that name none
HOLDOUT = "trending"  # the name of the variant that lists trending items only

Name = Annotated[str, Meta(min_length=1, max_length=100)]
PlacementName = Annotated[str, Meta(pattern="^[A-Za-z0-9_.-]{1,40}$")]
Goal = Literal["click_through", "conversion", "value"]
ComponentSettings = dict[str, dict[str, bool | int | float]]
_Text = Annotated[str, Meta(min_length=1, max_length=MAX_ID_CHARS)]
_Texts = Annotated[list[_Text], Meta(max_length=MAX_RULE_ITEMS)]


class _Strict(Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Rule(_Strict):
    """Acts on the items that meet every `where`, and that are among `items` if any are named."""

    name: Name
    action: Literal["boost", "bury", "pin", "block"]
    where: _Texts = []
    items: _Texts = []
    placement: PlacementName | None = None  # None is every list
    since: float | str | None = None  # given as an event's time is, and kept as Unix seconds
    until: float | str | None = None
    factor: Annotated[float, Meta(gt=1, le=1e6)] | None = None  # a boost multiplies by it, and a bury divides
    position: Annotated[int, Meta(ge=1, le=100)] | None = None  # of a pin's first item
    count: Annotated[int, Meta(ge=1, le=MAX_PINNED)] | None = None  # how many items a pin places


class Placement(_Strict):
    """A place where the shop shows lists, with the filters and caps that they have by default."""

    name: PlacementName
    where: _Texts = []
    most_per: _Texts = []
    category: _Texts = []
    exclude: _Texts = []
    min_stars: Annotated[float, Meta(ge=0, le=5)] | None = None


class Variant(_Strict):
    """What differs from the lists as they stand."""

    share: Annotated[float, Meta(gt=0, le=1)]
    settings: ComponentSettings = {}
    rules: list[Rule] = []  # each replaces a standing rule of its name
    without: list[Name] = []  # standing rules that do not hold
    trending_only: bool | None = None  # true by default for a variant named HOLDOUT


class NewExperiment(_Strict):
    name: Name
    variants: Annotated[dict[Name, Variant], Meta(min_length=2, max_length=MAX_VARIANTS)]
    goal: Goal = "click_through"


class Experiment(NewExperiment):
    started: float = 0.0
    ended: float | None = None
    adopted: str | None = None

    @property
    def number(self) -> int:
        """Tells it from an earlier one of the same name."""
        return round(1000 * self.started)


class Ending(_Strict):
    name: Name  # of the experiment
    variant: Name | None = None  # to adopt


class Policy(_Strict, omit_defaults=False):
    """All that an admin has decided about the lists."""

    rules: list[Rule] = []
    placements: list[Placement] = []
    experiments: list[Experiment] = []  # oldest first; only the last can be running
    # Both come from adopted variants.
    settings: ComponentSettings = {}
    trending_only: bool = False

    @property
    def running(self) -> Experiment | None:
        return next((each for each in self.experiments[-1:] if each.ended is None), None)
