"""Commands on stored data: rebuild, backup, restore, export, lift, rejects and feast-repo."""

from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from reviewstream.cli.options import with_settings

if TYPE_CHECKING:
    from reviewcore.settings import Settings
    from reviewcore.state.head import Head

SHOWN_PROBLEMS = 20
_with_deployment = with_settings("data_dir", "kafka", "redis", "storage", "name")


@click.command()
@click.option("--force", is_flag=True, help="Go on even if the archive lacks events that the state has.")
@_with_deployment
def rebuild(settings: "Settings", force: bool) -> None:
    """Make the state and Feast anew from the archive. Stop the learner first."""
    from streams.admin.rebuild import rebuild

    _report("Rebuilt", rebuild(settings, force))


@click.command()
@click.argument("folder")
@_with_deployment
def backup(settings: "Settings", folder: str) -> None:
    """Copy the archive and the models to a new FOLDER or s3:// URL. The service may be running."""
    from streams.admin.backup import backup

    click.echo(f"Backed up to {folder}, through event {backup(settings, folder).sequence:,}.")


@click.command()
@click.argument("folder")
@click.option("--replace", is_flag=True, help="Drop the state that the store holds.")
@click.option(
    "--erasures-from",
    multiple=True,
    metavar="FOLDER",
    help="A newer data folder, archive or backup, whose erasures must hold. Nearby ones are found unasked.",
)
@_with_deployment
def restore(settings: "Settings", folder: str, replace: bool, erasures_from: tuple[str, ...]) -> None:
    """Fill a new archive, the state and Feast from the backup in FOLDER, which may be an s3:// URL."""
    from streams.admin.backup import restore

    head, erased = restore(settings, folder, replace, erasures_from)
    _report("Restored", head)
    click.echo(f"Users who were found to be erased since the backup, and stay erased: {erased:,}.")


@click.command()
@click.argument("user")
@_with_deployment
def export(settings: "Settings", user: str) -> None:
    """Print all that the archive holds of USER, as JSON lines."""
    import msgspec

    from streams.admin.checks import existing_archive

    lines = existing_archive(settings).export_user(user)
    click.echo(msgspec.json.Encoder().encode_lines(lines), nl=False)
    if not lines:
        click.echo("The archive holds nothing of this user.", err=True)


@click.command()
@click.argument("user")
@_with_deployment
def lift(settings: "Settings", user: str) -> None:
    """Let an erased USER send events again. What was erased stays erased."""
    from reviewcore.log import erasure
    from streams.admin.checks import backends, existing_archive

    if settings.embedded:
        existing_archive(settings)
    with backends(settings) as (log, _):
        erasure.lift(log, user)
    click.echo("Sent. It applies to the events that are sent from now on.")


@click.command("feast-repo")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@_with_deployment
def feast_repo(settings: "Settings", folder: Path) -> None:
    """Write a Feast repository for a service with --storage into FOLDER. It holds no secret."""
    from features.feast.repo import write_repository
    from streams.admin.checks import existing_archive

    if not (settings.storage and settings.redis):
        raise click.UsageError("Give --storage and --redis. Otherwise the data folder is the repository.")
    existing_archive(settings)
    write_repository(settings, folder)
    click.echo(f"Wrote the repository to {folder}.")


@click.group()
def rejects() -> None:
    """List rejected events, and send them again."""


@rejects.command("list")
@click.option("-n", "most", type=click.IntRange(1), default=100, show_default=True, help="How many.")
@_with_deployment
def list_rejects(settings: "Settings", most: int) -> None:
    """Print the latest rejects, oldest first, as JSON lines."""
    from reviewcore.formats.notices import Notice
    from streams.admin.checks import existing_archive

    for number, reject in existing_archive(settings).kept_rejects.newest(most).items():
        click.echo(Notice.of(number, reject).encode())


@rejects.command()
@click.argument("numbers", nargs=-1, type=click.IntRange(1))
@click.option("--all", "everything", is_flag=True, help="Every kept reject.")
@click.option(
    "--corrected", type=click.File("rb"), help="Lines of `rejects list`, with `original` put right."
)
@_with_deployment
def resend(
    settings: "Settings", numbers: tuple[int, ...], everything: bool, corrected: BinaryIO | None
) -> None:
    """Send the rejects with these NUMBERS again, if they are valid now."""
    from streams.admin.checks import backends, existing_archive
    from streams.admin.rejects import kept_notices, read_notices, resend

    if bool(numbers) + everything + bool(corrected) != 1:
        raise click.UsageError("Give one of NUMBERS, --all and --corrected.")
    archive = existing_archive(settings)
    notices = read_notices(corrected.read()) if corrected else kept_notices(archive, numbers or None)
    with backends(settings) as (log, _):
        outcome = resend(log, notices)
    for number, problem in outcome.problems[:SHOWN_PROBLEMS]:
        click.echo(f"reject {number}: {problem}", err=True)
    click.echo(f"Sent {outcome.sent:,}; {len(outcome.problems):,} cannot be sent.")
    if outcome.problems:
        raise SystemExit(1)


def _report(done: str, head: "Head") -> None:
    click.echo(f"{done} {head.reviews:,} reviews of {head.items:,} items by {head.users:,} users.")


COMMANDS = [rebuild, backup, restore, export, lift, feast_repo, rejects]
