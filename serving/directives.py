"""Sends an admin's decisions through the log, and waits until the answers show them."""

from collections.abc import Iterable

from reviewcore.log.erasure import send_directive
from reviewcore.state.head import Head
from serving.intake import wait_until
from serving.service import Service


async def send_and_wait(
    service: Service, subject: str, bodies: Iterable[object], item: str | None = None, user: str | None = None
) -> bool:
    """They are durable either way."""
    identity, offset = await service.on_log.aside(service.log.identity, "analysed"), 0
    for body in bodies:
        offset = await service.on_log.aside(send_directive, service.log, subject, body, item, user)

    def is_learned() -> bool:
        return Head.read(service.store).checkpoint.position_in_analysed(identity)[0] >= offset

    return await wait_until(is_learned, service.on_store, service.settings.server.wait_seconds)
