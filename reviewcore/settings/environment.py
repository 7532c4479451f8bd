"""Settings for a child process. They travel in the environment, since anyone can read a command line."""

import json
import os

from pydantic import SecretStr

from reviewcore.settings import PREFIX, Settings


def plain(value: object) -> str:
    """For JSON, with secrets as they are."""
    return value.get_secret_value() if isinstance(value, SecretStr) else str(value)


def environment_of(settings: Settings) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not name.upper().startswith(PREFIX)}
    for name, value in settings.model_dump(exclude_none=True).items():
        text = json.dumps(value, default=plain) if isinstance(value, dict) else plain(value)
        environment[PREFIX + name.upper()] = text
    return environment
