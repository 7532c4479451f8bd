"""Commands that analyse text, score its polarity and fetch models and word lists."""

import io
import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import click

from reviewcore.errors import Unavailable
from reviewstream.cli.options import with_settings
from reviewstream.cli.reading import with_reading

if TYPE_CHECKING:
    from features.text.careful.networks import Networks
    from reviewcore.contract.events import Event
    from reviewcore.settings import Settings
    from streams.files import ReadOptions

SENTIWORDNET_URL = "https://raw.githubusercontent.com/aesuli/SentiWordNet/master/data/SentiWordNet_3.0.0.txt"
GLOVE_URL = "https://nlp.stanford.edu/data/glove.6B.zip"


@click.command()
@click.option(
    "--learn-from",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Learn aspects and sentiment from these reviews.  [default: use the data folder's newest model]",
)
@click.option("--compiled", is_flag=True, help="Use the compiled reader alone, which is far quicker.")
@with_settings("data_dir", "storage", "name")
@with_reading
def analyze(learn_from: Path | None, compiled: bool, settings: "Settings", reading: "ReadOptions") -> None:
    """Print one line of JSON, with sentiment, stars and aspects, for each line of standard input."""
    import msgspec

    from features.text.careful.reader import CarefulReader
    from features.text.model import LatestTextModel, TextModel
    from reviewcore.backends import open_storage
    from reviewcore.registry import Registry

    if learn_from:
        model, sample = TextModel.learned_sentiment(settings.text, _batches(learn_from, reading))
        if not model.learned_from:
            raise click.ClickException(f"{learn_from} has no review with text to learn from")
        model = model.refit_aspects(sample)
    else:
        storage = open_storage(settings)
        model = LatestTextModel(Registry(storage), settings.text).get()
        if not model.version:
            click.echo(f"{storage} has no text model, so nothing learned counts", err=True)
    reader: TextModel | CarefulReader = model
    if not compiled and (networks := _networks(settings)):
        if learn_from and (aspects := model.aspect_model) and aspects.is_english:
            from features.text.careful.teaching import teach

            click.echo("The careful reader learns the aspects, which takes about a minute.", err=True)
            taught = teach(aspects.definitions, sample, model.lexicon, networks, settings.text.encoder)
            model = replace(model, aspect_model=aspects.taught(*taught))
        reader = CarefulReader(model, networks)
    for lines in _arrived_lines(cast(io.BufferedReader, sys.stdin.buffer)):
        click.echo(msgspec.json.Encoder().encode_lines(reader.describe_all(lines)), nl=False)


@click.command()
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True))
@click.option("--seeds", type=click.IntRange(min=1), default=5, show_default=True, help="How many splits.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@with_reading
def evaluate_polarity(file: Path, seeds: int, as_json: bool, reading: "ReadOptions") -> None:
    """Score the TF-IDF and SVM polarity model on 70/30 splits of FILE, beside two baselines.

    FILE has a polarity column, or stars: above 3 is positive, below 3 negative, and 3 is left out.
    """
    from features.text import evaluation

    report = evaluation.evaluate_polarity(_batches(file, reading), seeds)
    if as_json:
        click.echo(json.dumps(report))
        return
    click.echo(f"{report['positive']:,} positive and {report['negative']:,} negative texts; splits: {seeds}")
    click.echo(
        " " * 18 + "".join(f"{measure:>{max(len(measure), 5) + 3}}" for measure in evaluation.MEASURES)
    )
    for name, scores in {"reviewstream": report, **report["baselines"]}.items():
        click.echo(
            f"{name:18}"
            + "".join(f"{scores[measure]:{max(len(measure), 5) + 3}.3f}" for measure in evaluation.MEASURES)
        )


@click.command()
@click.option("--only", type=click.Choice(["models", "sentiwordnet", "glove"]), help="Fetch just this one.")
@click.option("--sentiwordnet-url", default=SENTIWORDNET_URL, help="A mirror of SentiWordNet_3.0.0.txt.")
@click.option("--glove-url", default=GLOVE_URL, help="A mirror of glove.6B.zip.")
@with_settings("data_dir")
def download(only: str | None, sentiwordnet_url: str, glove_url: str, settings: "Settings") -> None:
    """Fetch the careful reader's models (1.1 GB), SentiWordNet (CC BY-SA) and GloVe (PDDL; over 800 MB).

    The models go to Hugging Face's cache. For the other two, it prints the settings that use them.
    """
    from features.text import resources
    from features.text.careful.process import is_enabled

    if only in (None, "models") and is_enabled(settings.text):
        from features.text.careful.networks import Networks

        Networks(settings.text, shows_progress=True)
        click.echo(f"{settings.text.encoder} and {settings.text.sentiment_model} are ready.", err=True)
    elif only == "models":
        raise click.ClickException(
            "the careful reader is off: install reviewstream[reader], and set text.careful"
        )
    if only == "models":
        return
    folder = settings.data_dir.absolute() / "resources"
    folder.mkdir(parents=True, exist_ok=True)
    for table, key, name, fetch, url in [
        ("text", "sentiwordnet", resources.SENTIWORDNET, resources.download_sentiwordnet, sentiwordnet_url),
        ("towers", "glove", resources.GLOVE, resources.download_glove, glove_url),
    ]:
        if only in (None, key):
            if not (folder / name).exists():
                fetch(url, folder / name)
            click.echo(f"[{table}]\n{key} = {json.dumps(str(folder / name), ensure_ascii=False)}")


def _networks(settings: "Settings") -> "Networks | None":
    from features.text.careful.process import is_enabled

    if not is_enabled(settings.text):
        return None
    from features.text.careful.networks import Networks

    try:
        return Networks(settings.text, shows_progress=sys.stderr.isatty())
    except Unavailable as error:
        click.echo(f"The compiled reader answers, since the careful one {error}", err=True)
        return None


def _batches(path: Path, options: "ReadOptions") -> Iterator[list["Event"]]:
    from tqdm import tqdm

    from streams.files import read

    events = read(path, replace(options, ids_optional=True))
    click.echo(events.summary, err=True)
    with tqdm(desc="learning", total=events.total, delay=1, disable=None, leave=False) as bar:
        for batch in events:
            yield batch
            bar.update(len(batch))


def _arrived_lines(source: io.BufferedReader) -> Iterator[list[str]]:
    """The whole lines that have come so far: one at a time from a person, and many from a file."""
    pending = bytearray()
    while piece := source.read1(1 << 20):
        pending += piece
        if b"\n" in piece:
            *lines, pending = pending.split(b"\n")
            yield [line.decode("utf-8-sig", "replace") for line in lines]
    if pending:
        yield [pending.decode("utf-8-sig", "replace")]


COMMANDS = [analyze, evaluate_polarity, download]
