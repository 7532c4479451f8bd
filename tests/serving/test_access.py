import pytest

from reviewcore.errors import BadInput, ReviewstreamError
from reviewcore.settings import Settings
from reviewcore.system.access import Gate, Level
from serving.endpoints import ENDPOINTS
from serving.server import bind
from tests.support.api import KEYED, KEYS, bearer, review


def level_of(path):
    if path in ("/healthz", "/readyz"):
        return None
    return "admin" if path.startswith("/v1/admin/") else "write" if path == "/v1/events" else "read"


@pytest.mark.parametrize("endpoint", ENDPOINTS, ids=lambda each: f"{each.method} {each.path}")
def test_each_call_needs_its_level_and_no_more(keyed, endpoint):
    levels = [None, *KEYS]
    for held in levels:
        status = keyed.request(endpoint.method, endpoint.path, headers=held and bearer(held)).status_code
        if levels.index(held) >= levels.index(level_of(endpoint.path)):
            assert status in (200, 422)
        else:
            assert status == (403 if held else 401)


def test_only_the_admin_key_erases(keyed):
    events = [review(), {"type": "delete_user", "user": "u"}]
    refused = keyed.post("/v1/events", json=events, headers=bearer("write"))
    assert refused.status_code == 403 and "admin" in refused.json()["detail"]
    assert keyed.get("/v1/stats", headers=bearer("read")).json()["pending"] == 0
    assert keyed.post("/v1/events", json=events, headers=bearer("admin")).status_code == 202


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"X-API-Key": KEYS["read"]}, 200),
        ({"Authorization": f"bearer  {KEYS['read']}", "Host": "shop.example"}, 200),
        ({"Authorization": f"Bearer {KEYS['read'][:-1]}"}, 401),
        ({"Authorization": f"Basic {KEYS['read']}"}, 401),
        ({"Authorization": b"Bearer \xff"}, 401),
        ({"Authorization": "Bearer"}, 401),
    ],
)
def test_how_a_key_is_sent(keyed, headers, status):
    assert keyed.get("/v1/stats", headers=headers).status_code == status


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "shop.example"},
        {"Host": "localhost.shop.example:8000"},
        {"Host": "127.0.0.1@shop.example"},
        {"Origin": "http://shop.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_without_a_key_another_site_can_neither_read_nor_post(idle, headers):
    assert idle.get("/v1/stats", headers=headers).status_code == 403
    assert idle.post("/v1/events", json=review(), headers=headers).status_code == 403
    assert idle.get("/v1/stats").json()["pending"] == 0


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9000", "127.0.0.1:9000", "[::1]:9000"])
def test_without_a_key_its_own_page_may_ask(idle, host):
    headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert idle.get("/v1/stats", headers=headers).status_code == 200


def test_a_link_on_another_site_may_open_the_dashboard(idle):
    assert idle.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "192.0.2.1", "shop.example"])
def test_any_other_address_needs_a_key(host):
    with pytest.raises(BadInput, match="needs an API key"):
        Gate(Settings(host=host))
    Gate(Settings(host=host, server=KEYED))


def test_a_taken_port_is_one_clear_error():
    with bind(Settings(port=0)) as taken, pytest.raises(ReviewstreamError, match="already in use"):
        bind(Settings(port=taken.getsockname()[1]))


def test_two_keys_of_a_level_both_work():
    gate = Gate(Settings(server={"write_key": f"{'a' * 16}, {'b' * 16}"}))
    for key in (b"a" * 16, b"b" * 16):
        assert gate.check({b"x-api-key": key}, Level.WRITE) is None


@pytest.mark.parametrize("key", ["", "tiny", "a" * 16 + ",", "é" * 16])
def test_a_weak_key_is_refused_without_being_shown(key):
    with pytest.raises(BadInput, match=r"^bad settings: server.read_key: a key needs at least 16 [\w ]+$"):
        Settings.load(server={"read_key": key})
