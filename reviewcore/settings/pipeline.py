"""Settings of the log, the store and the workers between them: the `[pipeline]` table."""

from typing import Literal, Self

from pydantic import Field, FilePath, SecretStr, model_validator

from reviewcore.settings.section import Section


class PipelineSettings(Section):
    partitions: int = Field(4, ge=1, description="Partitions of Kafka's reviews topic, when it is created.")
    retention_days: float = Field(7, gt=0, description="How long a topic that is created keeps messages.")
    batch: int = Field(4000, ge=1, description="Events after which the learner commits, however many wait.")
    outbox: int = Field(50_000, ge=1, description="Events that the learner may be ahead of the archive.")
    browsing_days: int = Field(
        180, ge=1, description="Days of the stream's time that views and carts are kept."
    )
    reject_days: float = Field(30, gt=0, description="How long the archive keeps a reject.")
    reject_megabytes: float = Field(256, gt=0, description="Size of the kept rejects; the oldest go first.")
    session_seconds: float = Field(6, ge=1, description="Silence after which a worker loses its partitions.")
    metrics_port: int = Field(
        0, ge=0, le=65535, description="Port of a lone worker's metrics and health checks; 0 picks one."
    )
    kafka_user: str | None = Field(None, description="SASL user; giving one turns SASL on.")
    kafka_password: SecretStr | None = Field(None, description="SASL password.")
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        "PLAIN", description="SASL mechanism."
    )
    kafka_tls: bool = Field(False, description="Reach Kafka by TLS. Any of the files below implies it.")
    kafka_ca: FilePath | None = Field(None, description="Certificates to trust, in place of the system's.")
    kafka_certificate: FilePath | None = Field(None, description="The client's certificate, for mutual TLS.")
    kafka_key: FilePath | None = Field(None, description="Its private key, unless that file holds it.")

    @model_validator(mode="after")
    def _need_both_halves(self) -> Self:
        if (self.kafka_user is None) != (self.kafka_password is None):
            raise ValueError("kafka_user and kafka_password go together")
        if self.kafka_key and not self.kafka_certificate:
            raise ValueError("kafka_key needs kafka_certificate")
        return self
