from typing import Annotated

import polars as pl
from msgspec import Meta, Struct

from reviewcore.archive import Archive
from reviewcore.contract.api import MAX_REJECTS
from reviewcore.formats.facts import Kind
from reviewcore.system.access import Level
from serving.http.endpoint import endpoint
from serving.refusals import Reason, merged
from serving.service import Service

MOST_FOUND = 20


class TitleQuery(Struct):
    title: Annotated[str, Meta(min_length=1, max_length=200, description="Words that the title must hold.")]


class Titled(Struct):
    item: str
    title: str


class Found(Struct):
    items: list[Titled]


class Refusals(Struct):
    events: list[Reason]  # of the latest rejects in the log
    requests: list[Reason]  # to POST /v1/events, which got 422


@endpoint("GET", "/v1/items", Level.READ)
async def find_items(service: Service, query: TitleQuery) -> Found:
    """Find up to 20 items by words of their titles

    The shortest titles come first. It reads the archive, so it suits a person at the dashboard and not a
    shop's search box.
    """
    return Found(await service.from_files(_titled, service.archive, query.title))


@endpoint("GET", "/v1/rejects", Level.READ)
async def reject_reasons(service: Service) -> Refusals:
    """Count the reasons for the latest 1,000 rejects, and for the last day's refused requests"""
    rejects = await service.from_files(service.archive.kept_rejects.reasons, MAX_REJECTS)
    events = merged(Reason(reason, 1, logged) for reason, logged in rejects)
    return Refusals(events, await service.refused.read())


def _titled(archive: Archive, words: str) -> list[Titled]:
    title = pl.col("title")
    found = (
        archive.scan()
        .filter(pl.col("kind") == Kind.ITEM.value, title.is_not_null())
        .group_by("item")
        .agg(title.last())
        .filter(
            title != "",
            *(title.str.to_lowercase().str.contains(word, literal=True) for word in words.lower().split()),
        )
        .sort(title.str.len_chars(), "item")
        .head(MOST_FOUND)
    )
    return [Titled(*row) for row in found.collect().iter_rows()]
