"""The towers under the papers' protocol, and the papers' ablations of them."""

from typing import TYPE_CHECKING

import numpy as np

from features.text.model import TextModel
from trainers.evaluation.splits import Split, Stars
from trainers.towers import heads
from trainers.towers.history import SIDES

if TYPE_CHECKING:
    from trainers.towers.tower import Tower

ABLATIONS: dict[str, dict[str, dict[str, object]]] = {
    "adlrp": {
        "text": {"features": "text"},
        "sem": {"features": "sem"},
        "senti": {"features": "senti"},
        "one-aspect": {"one_aspect": True},
        "user-only": {"sides": "user"},
        "item-only": {"sides": "item"},
    },
    "ranm": {
        "shared-projection": {"projection": "shared"},
        "no-projection": {"projection": "none"},
        "no-pretraining": {"pretraining": False},
        "no-self-attention": {"self_attention": False},
        "no-positions": {"positions": False},
        "no-neighbours": {"alpha": 0.0},
    },
}


def trained(split: Split, kind: str, ablation: str | None = None) -> "Tower":
    from trainers.towers.training import Budget, train

    settings = split.settings.towers
    changed = getattr(settings, kind).model_copy(update=ABLATIONS[kind][ablation] if ablation else {})
    settings, budget = settings.model_copy(update={kind: changed}), Budget(split.steps)
    return train(kind, split.frame, split.text, settings, budget=budget, causal=False, seed=split.seed)


def answers(tower: "Tower", split: Split, text: TextModel) -> Stars:
    """As the service gives them: encodings of the training reviews in half precision, and the NumPy head."""
    encodings = []
    for side in SIDES:
        ids, places = np.unique(split.asked[side].to_numpy(), return_inverse=True)
        encodings.append(tower.encode(side, ids.tolist(), split.frame, text)[places])
    return heads.predict(tower.kind, tower.head, *encodings).astype(np.float64)


def tower(split: Split, kind: str, ablation: str | None = None) -> Stars:
    return answers(trained(split, kind, ablation), split, split.text)
