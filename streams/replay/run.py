"""A whole replay: from a file's events to the files of its result."""

from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from tqdm import tqdm

from reviewcore.settings import Settings
from reviewcore.system.files import written_whole
from streams.files import Reading
from streams.replay.backtest import backtest
from streams.replay.listsheet import ListSheet
from streams.replay.page import render
from streams.replay.peer import running_peer
from streams.replay.report import figures
from streams.replay.scoresheet import Scoresheet


def replay(
    name: str,
    reviews: Reading,
    catalogue: Reading | None,
    out: Path,
    settings: Settings,
    top: int,
    towers: bool,
) -> dict[str, Any]:
    """Gives what report.json holds."""
    out.mkdir(parents=True, exist_ok=True)
    total = reviews.total + (catalogue.total if catalogue else 0)
    with (
        running_peer() as peer,
        backtest(settings, top, towers) as test,
        written_whole(out / "predictions.csv") as draft,
        draft.open("wb") as file,
        tqdm(
            total=total, desc="replaying", unit=" events", unit_scale=True, disable=None, leave=False
        ) as progress,
        ExitStack() as stack,
    ):
        sheet, lists = Scoresheet(file, top, peer), None
        if top:
            lists_draft = stack.enter_context(written_whole(out / "lists.csv"))
            lists = ListSheet(stack.enter_context(lists_draft.open("wb")))
        for outcome in test.run(chain(catalogue or (), reviews)):
            sheet.add(outcome)
            if lists:
                lists.add(outcome)
            progress.update(len(outcome.events))
        head = test.learner.summarise()
        report = {
            "file": name,
            "reading": str(reviews.summary),
            "has_times": "time" in reviews.summary.columns,
            "reviews": head.reviews,
            "users": head.users,
            "items": head.items,
            "aspects": [aspect.name for aspect in test.text.aspects],
            "tower_trainings": test.towers.trainings if test.towers else 0,
            "towers": msgspec.to_builtins(head.towers),
        } | figures(sheet, top, head.items)
        report |= lists.figures() if lists else {}
    (out / "report.json").write_bytes(msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    (out / "report.html").write_text(render(report), "utf-8")
    return report
