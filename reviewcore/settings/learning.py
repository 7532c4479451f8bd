"""Settings of the online learner and of the background training: the `[learning]` table."""

from pydantic import Field

from reviewcore.settings.section import Section


class LearningSettings(Section):
    cache_rows: int = Field(200_000, ge=1, description="Rows of each kind that a process keeps in memory.")
    pinned: bool = Field(False, description="Train nothing in the background: keep the models as they are.")
    towers: bool = Field(True, description="Train ADLRP and RANM, where Torch is installed.")
    first_training: int = Field(2000, ge=100, description="Reviews before the towers are first trained.")
    retrain_after: int = Field(
        50_000, ge=100, description="New events that bring a retraining; a smaller shop's is half its size."
    )
    retrain_hours: float = Field(24, gt=0, description="Retrain this often, if anything is new.")
    rest_seconds: float = Field(60, ge=0, description="Least time between trainings that nobody asked for.")
    training_steps: int = Field(600, ge=1, description="Most steps that a tower trains for.")
    training_seconds: float = Field(240, gt=0, description="Most time that a tower trains for.")
    training_megabytes: int = Field(4096, ge=256, description="A training that takes more memory is ended.")
    training_threads: int = Field(1, ge=1, description="Threads that a training may use.")
    replay_steps: int = Field(90, ge=1, description="Most steps that a tower trains for in a replay.")
    kept_versions: int = Field(4, ge=2, description="Versions of each model that the registry keeps.")
