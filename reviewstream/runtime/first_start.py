"""Compiles the kernels after an install, on two cores, so that "ready" means ready to learn."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack

from reviewcore.system.compiled import is_cached
from reviewcore.system.processes import Child, exit_with_parent


def compile_once(wait_for: Callable[[Callable[[], bool]], None] | None = None) -> None:
    """A part that fails here is compiled, or reports its failure, where it is first used.

    `wait_for` is a supervisor's, which a signal interrupts.
    """
    from trainers.online.kernel import learn
    from trainers.pipeline.retrieval import find_candidates

    if is_cached(learn) and is_cached(find_candidates):
        return
    print("Compiling for this machine. That is done once, and takes up to a minute.", file=sys.stderr)
    with ExitStack() as stack:
        children = [Child(__name__, part) for part in _PARTS]
        for child in children:
            stack.callback(child.end)
        if wait_for:
            wait_for(lambda: all(child.poll() is not None for child in children))
        for child in children:
            child.wait()


def _learning() -> None:
    from trainers.online.scratch import warm_up

    warm_up()


def _text_and_answers() -> None:
    from features.text.model import FIRST_FIT, TextModel
    from reviewcore.settings import Settings
    from streams.generator import generate
    from trainers.scoring.recommender import Recommender

    Recommender.warm_up()  # first, since the learner's ranker will want the same kernel
    TextModel.learned(Settings.model_construct().text, generate(2 * FIRST_FIT)).describe(
        "A warm tone. But it broke."
    )


_PARTS = {"learning": _learning, "answers": _text_and_answers}

if __name__ == "__main__":
    exit_with_parent()
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    _PARTS[sys.argv[1]]()
