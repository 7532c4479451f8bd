"""The life cycle of one of kafka-python's clients."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kafka.errors import KafkaError, TopicAuthorizationFailedError

from reviewcore.errors import Unavailable

# After a failure, callers are refused at once for this long, so that they do not queue up behind it.
BACKOFF_SECONDS = 1.0
NOT_AUTHORISED = "no ACL allows it (docs/delivery.md lists those that are needed)"


class Client:
    """A client that is made on first use, and again after any failure, which also drops its unsent work."""

    def __init__(self, make: Callable[[], Any], close: Callable[[Any], None], brokers: str) -> None:
        self._make, self._close, self._brokers = make, close, brokers
        self._client: Any = None
        self._lock = threading.RLock()
        self._failure = ""
        self._retry_at = 0.0

    @contextmanager
    def exclusive(self) -> Iterator[Any]:
        """For the consumer and the admin client. The latter fails a sixth request where it should queue."""
        with self._lock, self.shared() as client:
            yield client

    @contextmanager
    def shared(self) -> Iterator[Any]:
        client = None
        try:
            with self._lock:
                if time.monotonic() < self._retry_at:
                    raise Unavailable(self._failure)
                try:
                    client = self._client = self._client or self._make()
                except (KafkaError, OSError) as error:
                    raise self._fail(error) from None
            yield client
        except (KafkaError, OSError) as error:
            failure = self._fail(error)
            if client is self._client:
                self.close()
            raise failure from None
        except Exception:
            if client is not None and client is not self._client:  # closed by another thread's failure
                raise Unavailable(self._failure) from None
            raise

    def renew(self) -> None:
        """Waits for an exclusive use to end."""
        with self._lock:
            self.close()

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            with suppress(KafkaError):
                self._close(client)

    def _fail(self, error: Exception) -> Unavailable:
        cause = str(error)[:200]
        if "Unable to bootstrap" in cause:
            cause = "no broker answers, or it refuses the SASL and TLS settings"
        elif isinstance(error, TopicAuthorizationFailedError):
            cause = f"a topic is refused: {NOT_AUTHORISED}"
        self._failure = f"cannot use Kafka at {self._brokers}: {cause}"
        self._retry_at = time.monotonic() + BACKOFF_SECONDS
        return Unavailable(self._failure)
