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
    outcomes,
    quotes,
    ratings,
    steering,
    text,
)
from serving.http.endpoint import Endpoint

ENDPOINTS = [
    found
    for module in (
        events,
        ratings,
        lists,
        outcomes,
        text,
        insights,
        operations,
        dashboard,
        admin,
        steering,
        aspects,
        quotes,
        bursts,
    )
    for found in vars(module).values()
    if isinstance(found, Endpoint)
]
