"""How every client reaches Kafka: addresses, security, and a deployment's names."""

import ssl
from typing import Any

from reviewcore.errors import BadInput
from reviewcore.settings import DEFAULT_NAME, Settings
from reviewcore.settings.pipeline import PipelineSettings


def topic_name(settings: Settings, topic: str) -> str:
    return topic if settings.name == DEFAULT_NAME else f"{settings.name}.{topic}"


def addresses(settings: Settings) -> list[str]:
    listed = [address.strip() for address in (settings.kafka or "").split(",")]
    for address in listed:
        host, _, port = address.rpartition(":")
        if not (host and "/" not in host and port.isdecimal() and int(port) < 65536):
            raise BadInput("--kafka must be host:port, with commas between several brokers")
    return listed


def tls_context(pipeline: PipelineSettings) -> ssl.SSLContext | None:
    if not (pipeline.kafka_tls or pipeline.kafka_ca or pipeline.kafka_certificate):
        return None
    try:
        context = ssl.create_default_context(cafile=pipeline.kafka_ca)
        if pipeline.kafka_certificate:
            context.load_cert_chain(pipeline.kafka_certificate, pipeline.kafka_key)
    except ssl.SSLError as error:
        raise BadInput(f"cannot read Kafka's TLS files, which must be PEM: {error}") from None
    return context


def client_options(settings: Settings) -> dict[str, Any]:
    """Arguments for any of kafka-python's clients."""
    pipeline = settings.pipeline
    context = tls_context(pipeline)
    options: dict[str, Any] = {
        "bootstrap_servers": addresses(settings),
        "client_id": settings.name,
        "ssl_context": context,
        "security_protocol": "SSL" if context else "PLAINTEXT",
    }
    if pipeline.kafka_password is not None:
        options["security_protocol"] = f"SASL_{options['security_protocol']}"
        options["sasl_mechanism"] = pipeline.kafka_mechanism
        options["sasl_plain_username"] = pipeline.kafka_user
        options["sasl_plain_password"] = pipeline.kafka_password.get_secret_value()
    return options
