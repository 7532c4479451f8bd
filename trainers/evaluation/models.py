"""The models that are trained in one go, by name."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

from reviewcore.errors import BadInput
from trainers.evaluation import baselines, neural
from trainers.evaluation.hybrid_svd import hybrid_svd
from trainers.evaluation.splits import Split, Stars

EXTRAS = {"torch": "towers", "surprise": "baselines"}
DULL = ("mean", "bias")
SURPRISE = {"mf": "SVD", "svd++": "SVDpp", "nmf": "NMF", "knn": "KNNBasic", "knn-mean": "KNNWithMeans"}


class Model(NamedTuple):
    predict: Callable[[Split], Stars]
    needs: str | None = None


MODELS = {
    **{kind: Model(partial(neural.tower, kind=kind), "torch") for kind in neural.ABLATIONS},
    "hybrid-svd": Model(hybrid_svd),
    **{
        name: Model(partial(baselines.from_surprise, algorithm=algorithm), "surprise")
        for name, algorithm in SURPRISE.items()
    },
    "bias": Model(baselines.bias),
    "mean": Model(baselines.mean),
}
ABLATED = {
    f"{kind}:{name}": Model(partial(neural.tower, kind=kind, ablation=name), "torch")
    for kind, names in neural.ABLATIONS.items()
    for name in names
}


def chosen(names: Iterable[str], models: Mapping[str, Model], ablations: bool = False) -> dict[str, Model]:
    """The named models in order, and then the dull ones. Refuses before any work is done."""
    wanted = [each for name in names for each in (models if name == "all" else [name])]
    if ablations:
        if not (more := [name for name in ABLATED if name.split(":")[0] in wanted]):
            raise BadInput("--ablations needs --model adlrp or --model ranm")
        wanted += more
    known = {**models, **ABLATED}
    for name in wanted:
        if name not in known:
            raise BadInput(f"there is no model {name!r}: choose from all, {', '.join(known)}")
        if (needs := known[name].needs) and not find_spec(needs):
            raise BadInput(f"the model {name} needs {needs}: in a clone, pip install '.[{EXTRAS[needs]}]'")
    return {name: known[name] for name in [*wanted, *DULL]}
