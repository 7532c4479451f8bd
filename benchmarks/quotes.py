"""The quotes that a service shows, from its data folder: how many are refused, and a sample to read.

python -m benchmarks.quotes DATA_DIR
"""

import random
from collections import Counter
from contextlib import closing
from pathlib import Path

import click

from features.insights import Insights
from features.insights.quotes import praise_and_complaint
from features.quotes.safety import hazard
from features.text.model import LatestTextModel
from reviewcore.archive import Archive
from reviewcore.registry import Registry
from reviewcore.settings.text import TextSettings
from trainers.scoring.explaining import MOST_ASPECTS


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--seed", default=0, show_default=True, help="Of the sample of 100 complaints.")
def main(folder: Path, seed: int) -> None:
    names = LatestTextModel(Registry(folder), TextSettings()).get().aspect_names
    with closing(Insights(Archive(folder))) as insights:
        insights.catch_up()
        view, table = insights.view(names), insights.table
        hazards = Counter(
            hazard(*excerpt, sentiment < 0)
            for row in view.rows()
            for excerpt, sentiment in zip(
                table.excerpts.read(*table.extents[row]),
                filter(None, table.quote_sentiments[row]),
                strict=True,
            )
        )
        print(f"{hazards.total():,} proposed, and refused:", {kind: n for kind, n in hazards.items() if kind})
        shown = []
        for item in table.catalogue.ids:
            rows = view.rows(item)
            mentions = Counter({name: view.opinions(rows, name).mentions.sum() for name in view.aspects})
            shown += praise_and_complaint(view, item, [*dict(mentions.most_common(MOST_ASPECTS))]).items()
    complaints = [f"{aspect}: {complaint}" for aspect, (_, complaint) in shown if complaint]
    print(
        f"shown: {sum(bool(praise) for _, (praise, _) in shown):,} of praise, {len(complaints):,} complaints"
    )
    for number, line in enumerate(random.Random(seed).sample(complaints, min(100, len(complaints))), 1):
        print(number, line)


if __name__ == "__main__":
    main()
