"""Requests to one S3 bucket, whose failures become the service's own.

It uses boto3, as Feast's registry does. Arrow's file system cannot make a conditional write.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from errno import ENOENT
from functools import cache
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, SSLError

from reviewcore.errors import Unavailable
from reviewcore.settings.s3 import SCHEME, S3Settings
from reviewcore.storage import Conflict

CONNECT_SECONDS, READ_SECONDS = 3, 10
CONNECTIONS = 32
_MISSING = {"NoSuchKey", "404"}
_CHANGED = {"PreconditionFailed", "ConditionalRequestConflict"}
_WRONG_KEY = "it refuses the key: check s3.access_key and s3.secret_key"
_NO_RIGHT = "access is denied: the key must be allowed to list, read, write and delete there"
_CAUSES = {
    "NoSuchBucket": "the bucket does not exist",
    "InvalidAccessKeyId": _WRONG_KEY,
    "SignatureDoesNotMatch": _WRONG_KEY,
    "AccessDenied": _NO_RIGHT,
    "403": _NO_RIGHT,
}


class Bucket:
    def __init__(self, name: str, settings: S3Settings) -> None:
        self.name, self.settings = name, settings

    def call(self, operation: str, **arguments: Any) -> Any:
        with self.failing_clearly(arguments.get("Key", "")):
            return getattr(_client(self.settings), operation)(Bucket=self.name, **arguments)

    def pages(self, prefix: str, **arguments: Any) -> Iterator[dict[str, Any]]:
        while True:
            page = self.call("list_objects_v2", Prefix=prefix, **arguments)
            yield page
            if not page.get("IsTruncated"):
                return
            arguments["ContinuationToken"] = page["NextContinuationToken"]

    @contextmanager
    def failing_clearly(self, key: str) -> Iterator[None]:
        """Gives only the store's code for a failure, since its own words may quote the request's signing."""
        try:
            yield
        except ClientError as error:
            code, url = error.response.get("Error", {}).get("Code", ""), f"{SCHEME}{self.name}/{key}"
            if key and code in _MISSING:
                raise FileNotFoundError(ENOENT, "there is no such object", url) from None
            if code in _CHANGED:
                raise Conflict(f"another process has changed {url}") from None
            raise self._unavailable(_CAUSES.get(code, f"it answers {code}")) from None
        except NoCredentialsError:
            raise self._unavailable("there is no key: set s3.access_key and s3.secret_key") from None
        except SSLError:
            raise self._unavailable("TLS fails: check s3.endpoint and s3.ca") from None
        except BotoCoreError:
            raise self._unavailable("it does not answer") from None

    def _unavailable(self, cause: str) -> Unavailable:
        where = f" at {self.settings.endpoint}" if self.settings.endpoint else ""
        return Unavailable(f"cannot use {SCHEME}{self.name}{where}: {cause}")


@cache
def _client(settings: S3Settings) -> Any:
    config = Config(
        connect_timeout=CONNECT_SECONDS,
        read_timeout=READ_SECONDS,
        retries={"mode": "standard", "total_max_attempts": 2},
        max_pool_connections=CONNECTIONS,
        s3={"addressing_style": "path" if settings.endpoint else "auto"},
        # Not every store knows Amazon's newer checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return boto3.Session().client(
        "s3",
        endpoint_url=settings.endpoint,
        region_name=settings.region,
        aws_access_key_id=settings.access_key,
        aws_secret_access_key=settings.secret_key and settings.secret_key.get_secret_value(),
        verify=settings.ca and str(settings.ca),
        config=config,
    )
