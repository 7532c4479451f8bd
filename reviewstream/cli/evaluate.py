"""`reviewstream evaluate`: the papers' protocol of random splits."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from reviewstream.cli.options import with_settings
from reviewstream.cli.reading import with_reading

if TYPE_CHECKING:
    from reviewcore.settings import Settings
    from streams.files import ReadOptions

SWEEP = [tenths / 10 for tenths in range(1, 10)]
POSITIVE = click.IntRange(min=1)


@click.command(context_settings={"show_default": True})
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option(
    "--model",
    "names",
    multiple=True,
    default=["blend"],
    metavar="NAME,...",
    help="blend, adlrp, ranm, online, hybrid-svd, mf, svd++, nmf, knn, knn-mean, bias, mean, or all.",
)
@click.option("--ablations", is_flag=True, help="Also run the papers' ablations of the chosen towers.")
@click.option("--seeds", type=POSITIVE, default=5, help="How many random splits.")
@click.option(
    "--train-share",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.8,
    help="Share of the reviews that is trained on.",
)
@click.option("--sweep", is_flag=True, help="Also run training shares from 0.1 to 0.9.")
@click.option("--least-user-reviews", type=POSITIVE, default=1, help="Drop users with fewer; ADLRP takes 10.")
@click.option("--least-item-reviews", type=POSITIVE, default=1, help="Drop items with fewer; ADLRP takes 6.")
@click.option("--steps", type=POSITIVE, default=300, help="Most steps for adlrp and ranm.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the first model's figures on top.")
@with_reading
@with_settings()
def evaluate(
    file: Path,
    names: tuple[str, ...],
    ablations: bool,
    seeds: int,
    train_share: float,
    sweep: bool,
    least_user_reviews: int,
    least_item_reviews: int,
    steps: int,
    as_json: bool,
    reading: "ReadOptions",
    settings: "Settings",
) -> None:
    """Compare rating predictors on random splits of FILE, beside the mean and a bias model."""
    import msgspec

    from streams.files import read
    from streams.replay.holdout import SERVED_MODELS
    from trainers.evaluation.comparison import compare, table
    from trainers.evaluation.models import MODELS, chosen
    from trainers.evaluation.splits import final_reviews, with_least

    wanted = [name.strip().lower() for name in ",".join(names).split(",")]
    models = chosen(wanted, SERVED_MODELS | MODELS, ablations)
    events = read(file, reading)
    click.echo(events.summary, err=True)
    reviews = with_least(final_reviews(events), least_user_reviews, least_item_reviews)
    results = {
        share: compare(reviews, models, settings, share=share, seeds=seeds, steps=steps)
        for share in sorted({train_share, *(SWEEP if sweep else [])})
    }
    if not as_json:
        for share, figures in results.items():
            click.echo(
                f"{len(reviews):,} reviews, {share:.0%} for training, splits: {seeds}\n{table(figures)}\n"
            )
        return
    first = next(iter(models))
    report = {"model": first, **msgspec.structs.asdict(results[train_share][first])}
    report |= {"reviews": len(reviews), "seeds": seeds, "train_share": train_share}
    report["models"] = results[train_share]
    if sweep:
        report["sweep"] = [{"train_share": share, "models": results[share]} for share in SWEEP]
    click.echo(msgspec.json.encode(report))


COMMANDS = [evaluate]
