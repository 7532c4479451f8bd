"""The API. Each module is one group of the OpenAPI document, whose text is the endpoints' docstrings."""

from serving.endpoints import (
    admin,
    aspects,
    bursts,
    dashboard,
    events,
    insights,
    lists,
    operations,
    quotes,
    ratings,
    text,
)
from serving.http.endpoint import Endpoint

ENDPOINTS = [
    found
    for module in (
        events,
        ratings,
        lists,
        text,
        insights,
        operations,
        dashboard,
        admin,
        aspects,
        quotes,
        bursts,
    )
    for found in vars(module).values()
    if isinstance(found, Endpoint)
]
