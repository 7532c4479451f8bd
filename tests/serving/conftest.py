import pytest

from tests.support.api import KEYED, server_alone, stocked_shop


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    with stocked_shop(tmp_path_factory.mktemp("shop")) as running:
        yield running


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    with server_alone(tmp_path_factory.mktemp("idle"), server={"wait_seconds": 0.1}) as http:
        yield http


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with server_alone(tmp_path_factory.mktemp("keyed"), server=KEYED | {"wait_seconds": 0.1}) as http:
        yield http
