"""Commands about the trained models: `train` and `models`."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from reviewcore.errors import ReviewstreamError
from reviewstream.cli.options import with_settings

if TYPE_CHECKING:
    from reviewcore.formats.analysed import Analysed
    from reviewcore.settings import Settings
    from reviewcore.store import Store

_TOWERS = ("adlrp", "ranm", "ranker")
_ANSWER_SECONDS = 60.0
_where = with_settings("data_dir", "kafka", "redis", "storage", "name")


@click.command()
@click.option("--no-wait", is_flag=True, help="Only ask for it.")
@_where
def train(no_wait: bool, settings: "Settings") -> None:
    """Ask the running service to retrain its text model, tree ranker and towers now."""
    from reviewcore.backends import open_store
    from reviewcore.monitoring.training import REQUEST_NOTE, TrainerReport

    _check_deployed(settings)
    with closing(open_store(settings)) as store:
        store.set_note(REQUEST_NOTE, b"1")
        if no_wait:
            return
        click.echo("Waiting for the trainer…", err=True)

        def is_training() -> bool:
            return any(model.running for model in TrainerReport.read(store).models.values())

        while not _comes_true(lambda: REQUEST_NOTE not in store.notes()):
            if not is_training():
                store.set_note(REQUEST_NOTE, b"")
                raise ReviewstreamError(
                    "no trainer took the request: is the service running, and not pinned?"
                )
        while is_training():
            time.sleep(0.5)
        failed = [kind for kind, model in TrainerReport.read(store).models.items() if model.last_failed]
    _list(settings)
    if failed:
        raise ReviewstreamError(
            f"training failed for {' and '.join(failed)}: the trainer's log names the cause"
        )


@click.group()
def models() -> None:
    """List, promote and roll back versions of the models."""


@models.command("list")
@_where
def list_versions(settings: "Settings") -> None:
    """Show the registry's versions, and which of them serve."""
    _check_deployed(settings)
    _list(settings)


@models.command()
@click.argument("tower", type=click.Choice(_TOWERS))
@click.argument("version", type=int)
@_where
def promote(tower: str, version: int, settings: "Settings") -> None:
    """Put a tower's version in service, without waiting for its shadow's verdict."""
    from reviewcore.backends import open_storage
    from reviewcore.registry import Registry
    from trainers.jobs.versions import promotion

    _order(settings, promotion(Registry(open_storage(settings)), tower, version))
    click.echo(f"{tower} {version} is active.")


@models.command()
@click.argument("tower", metavar="{text|adlrp|ranm|ranker}", type=click.Choice(("text", *_TOWERS)))
@_where
def rollback(tower: str, settings: "Settings") -> None:
    """Take a model's active version out of service, and bring back the one that it replaced.

    For `text`, that is the version before the admin's latest change, where there has been one.
    """
    from reviewcore.backends import open_storage, open_store
    from reviewcore.registry import Registry
    from reviewcore.state.head import Head
    from trainers.jobs import versions

    _check_deployed(settings)
    with closing(open_store(settings)) as store:
        if tower == "text":
            _roll_back_text(store)
            return
        messages, earlier = versions.rollback(Registry(open_storage(settings)), Head.read(store), tower)
    _order(settings, messages)
    click.echo(f"{tower} {earlier} is active again." if earlier else f"The blend now serves without {tower}.")


def _roll_back_text(store: "Store") -> None:
    from reviewcore.contract.aspects import Rollback
    from reviewcore.monitoring.reading import outcome_of, place_order

    order_id = place_order(store, Rollback())
    _comes_true(lambda: outcome_of(store, order_id) is not None)
    outcome = outcome_of(store, order_id)
    if outcome is None or outcome.refusal:
        waiting = "the order is stored, and takes effect when a trainer that is not pinned reaches it"
        raise ReviewstreamError(outcome.refusal if outcome else waiting)
    click.echo(f"The earlier text model is active again, as version {outcome.version}.")


def _check_deployed(settings: "Settings") -> None:
    if not (settings.storage or settings.data_dir.is_dir()):
        raise ReviewstreamError(
            f"there is no data folder {settings.data_dir}: name the service's with --data-dir or --storage"
        )


def _comes_true(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _ANSWER_SECONDS
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return met


def _order(settings: "Settings", messages: Sequence["Analysed"]) -> None:
    from reviewcore.backends import open_log, open_store
    from reviewcore.state.head import Head

    with closing(open_log(settings)) as log, closing(open_store(settings)) as store:
        end = log.append("analysed", [(0, message.encode()) for message in messages])[0]
        if not _comes_true(lambda: Head.read(store).checkpoint.offset >= end):
            raise ReviewstreamError("the order is in the log, and takes effect when a learner reaches it")


def _list(settings: "Settings") -> None:
    from reviewcore.backends import open_storage, open_store
    from reviewcore.registry import DamagedModel, Registry
    from reviewcore.state.head import Head

    with closing(open_store(settings)) as store:
        in_state = {(tower.kind, tower.version): tower for tower in Head.read(store).towers}
    registry = Registry(open_storage(settings))
    click.echo(f"{'model':<6} {'version':>7}  {'trained (UTC)':<16}  {'to event':>9}  state")
    for kind in ("text", *_TOWERS):
        versions = registry.versions(kind)
        for version in versions:
            try:
                manifest, _ = registry.load(kind, version)
            except DamagedModel:
                click.echo(f"{kind:<6} {version:>7}  damaged")
                continue
            notes = ["active"] if (kind, version) == ("text", versions[-1]) else []
            if tower := in_state.get((kind, version)):
                notes.append(f"{tower.state}, gain {tower.gain:+.4f} over {tower.scored:,} reviews")
            if metrics := manifest.details.get("metrics"):
                notes.append(
                    f"validation MSE {metrics['validation_mse']:.3f} (bias model {metrics['bias_mse']:.3f})"
                )
            trained = datetime.fromtimestamp(manifest.created, UTC).strftime("%Y-%m-%d %H:%M")
            through = manifest.details.get("data", {}).get("through", 0)
            click.echo(f"{kind:<6} {version:>7}  {trained}  {through:>9,}  {'; '.join(notes)}".rstrip())


COMMANDS = [train, models]
