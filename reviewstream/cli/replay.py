"""`reviewstream replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reviewcore.errors import BadInput
from reviewstream.cli.options import with_settings
from reviewstream.cli.reading import with_reading

if TYPE_CHECKING:
    from reviewcore.settings import Settings
    from streams.files import ReadOptions


@click.command()
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True))
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Folder for the results."
)
@click.option("--items", type=click.Path(path_type=Path), help="A catalogue, which is loaded first.")
@click.option(
    "--top", type=click.IntRange(1, 100), help="Also ask for a list of this length before each event."
)
@click.option("--no-towers", is_flag=True, help="Leave ADLRP and RANM out, which is much quicker.")
@with_reading
@with_settings("data_dir")
def replay(
    file: Path,
    out: Path,
    items: Path | None,
    top: int | None,
    no_towers: bool,
    reading: "ReadOptions",
    settings: "Settings",
) -> None:
    """Backtest on a file: predict each review, then learn it.

    Writes report.html, report.json and predictions.csv, and with --top also lists.csv.
    """
    from streams.files import NeedsOptions, ReadOptions, read

    reviews = read(file, reading)
    click.echo(reviews.summary, err=True)
    try:
        catalogue = read(items, ReadOptions(encoding=reading.encoding)) if items else None
    except NeedsOptions as refusal:
        if not items or refusal.remedy.keys() != {"holds"}:
            raise BadInput(str(refusal)) from None  # the command's options are those of FILE
        catalogue = read(items, ReadOptions(encoding=reading.encoding, holds="catalogue"))
    if catalogue:
        click.echo(catalogue.summary, err=True)

    from reviewstream.runtime.first_start import compile_once

    compile_once()
    from streams.replay.run import replay as run
    from trainers.jobs.torch_process import has_torch

    towers = settings.learning.towers and not no_towers
    if towers and not has_torch():
        click.echo(
            "Torch is not installed, so the towers are left out: install the `towers` extra.", err=True
        )
    report = run(file.name, reviews, catalogue, out, settings, top or 0, towers and has_torch())
    _summarise(report)
    click.echo(f"Report: {out / 'report.html'}")


def _summarise(report: dict[str, Any]) -> None:
    from streams.replay.page import NAMES

    if not (report["scored"] or "behaviour" in report):
        click.echo("No review has stars, so nothing was scored. --top scores views, carts and purchases.")
    for model in ("served", "river_default", "running_mean", "constant_median") if report["scored"] else ():
        errors = report["errors"]["all"]["models"][model]
        click.echo(f"{NAMES[model]:<20} RMSE {errors['rmse']:.3f}   MAE {errors['mae']:.3f}")
    rankings = {"": report.get("ranking", {}).get("lists", {}), "  on behaviour": report.get("behaviour", {})}
    for note, lists in rankings.items():
        for name, found in lists.items():
            click.echo(f"{NAMES[name]:<20} NDCG {found['ndcg']:.4f}  hit rate {found['hit_rate']:.4f}{note}")


COMMANDS = [replay]
