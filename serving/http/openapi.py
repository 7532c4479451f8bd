"""The OpenAPI document, made from the endpoints' annotations and docstrings."""

import inspect
from collections.abc import Sequence
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import msgspec

from reviewcore.contract.api import MAX_BODY_BYTES, Failure
from reviewcore.system.access import Level
from serving.http.endpoint import Endpoint

Json = dict[str, Any]
_INTRODUCTION = (
    "A recommender that learns from each product review as it arrives. Ids are any text, and travel as query "
    "parameters or in bodies. A list parameter repeats: `exclude=a&exclude=b`. One with an empty value "
    "counts as left out. A key is needed only where the service has one."
)
_TOO_LONG = {"400": {"description": "The URL or the headers are too long.", "content": {"text/plain": {}}}}


def document(endpoints: Sequence[Endpoint]) -> Json:
    types = [Failure, *(kind for each in endpoints for kind in (each.query, each.body, each.answer) if kind)]
    schemas, components = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    schema_of = dict(zip(map(id, types), schemas, strict=True))
    paths: dict[str, Json] = {}
    for each in endpoints:
        operation = _operation(each, schema_of[id(each.answer)], schema_of[id(Failure)])
        if each.query:
            operation["parameters"] = _parameters(components[each.query.__name__])
        if each.body:
            content = {"application/json": {"schema": each.body_schema or schema_of[id(each.body)]}}
            operation["requestBody"] = {"required": True, "content": content}
        paths.setdefault(each.path, {})[each.method.lower()] = operation

    queries = {each.query.__name__ for each in endpoints if each.query}
    return {
        "openapi": "3.1.0",
        "info": {"title": "reviewstream", "version": version("reviewstream"), "description": _INTRODUCTION},
        "paths": paths,
        "components": {
            "schemas": {name: schema for name, schema in components.items() if name not in queries},
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer"},
                "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
            },
        },
    }


def _operation(each: Endpoint, answer: Json, failure: Json) -> Json:
    summary, _, details = (inspect.getdoc(each.handler) or "").partition("\n\n")
    meanings = {
        200: HTTPStatus.OK.phrase,
        403: "The key is of too low a level, or the caller is another site.",
    }
    if each.level:
        meanings |= {401: "The key is missing or wrong.", 503: "A back end is down. Trying again is safe."}
        details = f"{details}\n\nKey: {each.level.name.lower()}.".strip()
    if each.query or each.body:
        meanings[422] = "The request is not valid, or is over a limit."
    if each.body:
        meanings[413] = f"The body is over {MAX_BODY_BYTES:,} bytes."

    success = {"text/plain" if each.answer is str else "application/json": {"schema": answer}}
    return {
        "operationId": each.handler.__name__,
        "tags": [each.handler.__module__.rpartition(".")[2]],
        "summary": summary,
        "description": details,
        "security": [{"bearer": []}, {"header": []}, {}] if each.level > Level.PUBLIC else [],
        "responses": _TOO_LONG
        | {
            str(status): {
                "description": meaning,
                "content": success if status < 300 else {"application/json": {"schema": failure}},
            }
            for status, meaning in sorted({**meanings, **each.statuses}.items())
        },
    }


def _parameters(query: Json) -> list[Json]:
    parameters = []
    for name, schema in query["properties"].items():
        if "anyOf" in schema:  # with null, which in a query is to leave the parameter out
            schema = next(choice for choice in schema["anyOf"] if choice != {"type": "null"})
        described = {"description": schema.get("description", ""), "schema": schema}
        parameters.append({"name": name, "in": "query", "required": name in query["required"], **described})
    return parameters
