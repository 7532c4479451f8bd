"""The document is true: generated requests get only the answers that it describes."""

import re
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from serving.endpoints import ENDPOINTS
from serving.http.tally import STATUSES

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


@pytest.fixture(scope="module")
def document(shop):
    loaded = schemathesis.openapi.from_url(f"{shop.url}/openapi.json")
    loaded.validate()
    return loaded


@pytest.mark.parametrize("endpoint", ENDPOINTS, ids=lambda each: f"{each.method} {each.path}")
def test_schemathesis_finds_no_fault(document, endpoint):
    operation = document[endpoint.path][endpoint.method]
    modes = list(GenerationMode) if endpoint.query or endpoint.body else [GenerationMode.POSITIVE]

    @given(st.one_of(operation.as_strategy(mode) for mode in modes))
    @settings(
        max_examples=40 if len(modes) > 1 else 1, derandomize=True, suppress_health_check=list(HealthCheck)
    )
    def check(case):
        case.call_and_validate(checks=CHECKS)

    check()


def test_the_manual_names_every_call_and_metric(shop):
    manual = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
    metrics = re.findall(r"# TYPE reviewstream_(\w+)", shop.http.get("/metrics").text)
    assert len(metrics) > 20
    assert [name for name in metrics if f"`{name}`" not in manual] == []
    assert [each.path for each in ENDPOINTS if each.path not in manual] == []


def test_every_documented_status_can_be_counted():
    assert {status for each in ENDPOINTS for status in each.statuses} <= set(STATUSES)
