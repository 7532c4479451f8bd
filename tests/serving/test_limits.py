"""Bad input, and input past a limit."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from reviewcore.contract.api import MAX_BODY_BYTES, MAX_EVENTS, MAX_PAIRS
from serving.http.protocol import MAX_HEAD_BYTES
from tests.support.api import review, server_alone
from tests.support.service import wait_until


def pending(http):
    return http.get("/v1/stats").json()["pending"]


def test_each_bad_event_is_named_and_none_is_taken(idle):
    before = pending(idle)
    events = [
        review(),
        review(rating=6),
        {"item": "i", "rating": 1},
        review(time="soon"),
        7,
        review("u" * 513),
    ]
    response = idle.post("/v1/events", json=events)
    named = [(each["index"], each["field"]) for each in response.json()["errors"]]
    assert response.status_code == 422
    assert named == [(1, "rating"), (2, "user"), (3, "time"), (4, "event"), (5, "user")]
    assert pending(idle) == before


@pytest.mark.parametrize("path", ["/v1/recommend?_=1&_=2", "/v1/stats?_=1", "/healthz?probe=1"])
def test_a_cache_buster_passes(idle, path):
    assert idle.get(path).status_code == 200


@pytest.mark.parametrize("count", [1, 500])
def test_half_an_emoji_is_taken_in_a_text_and_refused_in_an_id(idle, count):
    taken = idle.post("/v1/events", content=json.dumps([review() | {"text": "cut \ud83d"}] * count))
    assert (taken.status_code, taken.json()["accepted"]) == (202, count)
    refused = idle.post("/v1/events", content=json.dumps([review("cut \ud83d")] * count))
    assert "surrogate" in refused.json()["errors"][0]["problem"]


@pytest.mark.parametrize("path", ["/v1/events", "/v1/predict", "/v1/rank", "/v1/analyze"])
@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"\xff\xfe",
        b'{"text": "\xff"}',
        b'{"text": "\\ud800"}',
        b"[" * 100_000,
        b'{"a":' * 100_000,
        b"[" + b"," * 10**6,
    ],
    ids=["empty", "binary", "not UTF-8", "lone surrogate", "deep array", "deep object", "commas"],
)
def test_a_broken_body_gets_a_short_reason(idle, path, body):
    response = idle.post(path, content=body)
    assert response.status_code == 422
    assert 0 < len(response.json()["detail"]) < 200


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("predict?user=u", "`item`"),
        ("predict?user=&item=i", "`user`"),
        ("predict?user=a&user=b&item=i", "`user` takes one value"),
        ("predict?user=%FF&item=i", "UTF-8"),
        (f"predict?item=i&user={'u' * 513}", "512"),
        ("recommend?n=101", "100"),
        ("recommend?n=ten", "`n`"),
        ("recommend?min_stars=nan", "`min_stars`"),
        ("recommend?cursor=%C3%A9", "cursor"),
        ("recommend?" + "viewed=i&" * 51, "50"),
        ("recommend?categories=X", "`categories` is not a parameter. This call takes category, cursor"),
        ("similar?item=i&min_star=4", "`min_star`"),
        ("stats?user=u", "takes none"),
        ("profile", "either"),
        ("profile?user=u&item=i", "either"),
    ],
    ids=lambda value: value[:32],
)
def test_a_bad_query_names_its_cause(idle, query, cause):
    response = idle.get(f"/v1/{query}")
    assert response.status_code == 422
    assert cause in response.json()["detail"]


@pytest.mark.parametrize(
    ("path", "most", "status"), [("/v1/events", MAX_EVENTS, 202), ("/v1/predict", MAX_PAIRS, 200)]
)
def test_a_batch_is_taken_up_to_its_limit(idle, path, most, status):
    assert idle.post(path, json=[review()] * most).status_code == status
    assert idle.post(path, json=[]).status_code == status
    refused = idle.post(path, json=[review()] * (most + 1))
    assert refused.status_code == 422 and str(most) in refused.text.replace(",", "")


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (f"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: {MAX_BODY_BYTES + 1}\r\n\r\n", 413),
        (f"GET /v1/stats?{'a' * 2**16} HTTP/1.1\r\nHost: localhost\r\n\r\n", 400),
        ("GET / HTTP/1.1\r\nEndless: ".ljust(MAX_HEAD_BYTES + 1, "a"), 400),
    ],
    ids=["body", "URL", "header"],
)
def test_what_is_too_large_is_refused_before_the_rest_is_sent(idle, head, status):
    with socket.create_connection((idle.base_url.host, idle.base_url.port), timeout=30) as connection:
        connection.sendall(head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 %d" % status)


def test_a_chunked_body_has_the_same_limit(idle):
    assert idle.post("/v1/events", content=iter([b"[]", b" " * (MAX_BODY_BYTES - 2)])).status_code == 202
    assert idle.post("/v1/events", content=iter([b"[]", b" " * (MAX_BODY_BYTES - 1)])).status_code == 413


def test_a_byte_order_mark_is_no_error(idle):
    for count in (1, 1000):
        body = json.dumps([review()] * count).encode("utf-8-sig")
        assert [idle.post(path, content=body).status_code for path in ("/v1/events", "/v1/predict")] == [
            202,
            200,
        ]


def test_waiting_gives_202_when_nothing_learns(idle):
    response = idle.post("/v1/events?wait=true", json=review())
    assert (response.status_code, response.json()) == (202, {"accepted": 1, "visible": False})


def test_a_waiting_writer_gets_202_when_the_server_stops(tmp_path):
    with ThreadPoolExecutor() as threads, server_alone(tmp_path, server={"wait_seconds": 50}) as http:
        url = http.base_url.join("/v1/events?wait=true")
        waiting = threads.submit(httpx.post, url, json=review(), timeout=60, trust_env=False)
        wait_until(lambda: pending(http))
    assert waiting.result().status_code == 202


def test_a_wrong_method_or_path_says_what_there_is(idle):
    assert idle.put("/v1/predict").headers["allow"] == "GET, POST"
    assert idle.get("/static/%2e%2e/server.py").status_code == 404
    assert idle.head("/healthz").status_code == 200


def test_a_full_backlog_takes_nothing_and_says_when_to_come_back(tmp_path):
    with server_alone(tmp_path, server={"most_backlog": 3}) as http:
        wait_until(lambda: http.post("/v1/events", json=review()).status_code != 202)
        before = pending(http)
        response = http.post("/v1/events", json=review())
        assert (response.status_code, response.headers["retry-after"]) == (429, "1")
        assert pending(http) == before >= 3
        assert http.get("/v1/predict?user=u&item=i").status_code == 200
