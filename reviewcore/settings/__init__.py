"""Settings. A flag overrides the environment, which overrides the TOML file."""

import os
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from reviewcore.errors import BadInput
from reviewcore.settings.learning import LearningSettings
from reviewcore.settings.outcomes import OutcomeSettings
from reviewcore.settings.pipeline import PipelineSettings
from reviewcore.settings.s3 import S3Settings, checked_url
from reviewcore.settings.server import ServerSettings
from reviewcore.settings.text import TextSettings
from reviewcore.settings.towers import TowerSettings

PREFIX = "REVIEWSTREAM_"
# Read by the command line itself: where the settings file is, and how a client reaches the API.
OTHER_VARIABLES = frozenset({"CONFIG", "URL", "API_KEY"})
DEFAULT_NAME = "reviewstream"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_nested_delimiter="__", extra="forbid", frozen=True, hide_input_in_errors=True
    )

    data_dir: Path = Field(Path("reviewstream-data"), description="Archive, models and embedded state.")
    host: str = Field("127.0.0.1", description="Address that every port is opened on.")
    port: int = Field(8000, ge=0, le=65535, description="Port of the HTTP API.")
    kafka: str | None = Field(None, description="Brokers, as host:port with commas between.")
    redis: SecretStr | None = Field(None, description="A redis:// or rediss:// URL.")
    storage: str | None = Field(None, description="An s3:// URL, to hold the archive and the models.")
    name: str = Field(
        DEFAULT_NAME,
        pattern=r"^[a-z][a-z0-9_]{0,39}$",
        description="Keeps deployments apart that share a Kafka, a Redis or a bucket.",
    )
    pipeline: PipelineSettings = PipelineSettings()
    s3: S3Settings = S3Settings()
    server: ServerSettings = ServerSettings()
    outcomes: OutcomeSettings = OutcomeSettings()
    learning: LearningSettings = LearningSettings()
    text: TextSettings = TextSettings()
    towers: TowerSettings = TowerSettings()
    components: dict[str, dict[str, bool | int | float]] = Field(
        {}, description="Settings of the recommender's components, under their names."
    )

    @field_validator("storage")
    @classmethod
    def _check_storage(cls, url: str | None) -> str | None:
        return checked_url(url) if url else None

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_variables(cls, values: Any) -> Any:
        for variable in os.environ:
            key = variable.removeprefix(PREFIX).split("__")[0]
            if (
                variable.startswith(PREFIX)
                and key not in OTHER_VARIABLES
                and key.lower() not in cls.model_fields
            ):
                raise ValueError(f"the environment variable {variable} is not a setting")
        return values

    @property
    def embedded(self) -> bool:
        """Whether log and state live in the data folder."""
        if (self.kafka is None) != (self.redis is None):
            raise BadInput("--kafka and --redis go together: give both, or neither for the embedded mode")
        return self.kafka is None

    @classmethod
    def load(cls, config: Path | None = None, **flags: Any) -> Self:
        """Reads all three sources. A flag that is None was not given; a table's flags come as a dict."""
        try:
            stored = tomllib.loads(config.read_text("utf-8-sig")) if config else {}
        except (OSError, ValueError) as error:
            raise BadInput(f"cannot read the settings in {config}: {error}") from None

        try:
            return cls(**_merged(_merged(stored, EnvSettingsSource(cls)()), flags))
        except SettingsError as error:
            raise BadInput(f"bad settings: {error}") from None
        except ValidationError as error:
            raise BadInput(f"bad settings: {describe_problems(error)}") from None


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(merged.get(key, {}), dict):
            merged[key] = _merged(merged.get(key, {}), value)
        elif value is not None:
            merged[key] = value
    return merged


def describe_problems(error: ValidationError) -> str:
    return "; ".join(map(_describe, error.errors()))


def _describe(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"{key} is not a setting"
    message: str = problem["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
