import json
import subprocess

import pytest
from click.testing import CliRunner

from reviewstream.cli import reviewstream
from tests.support.api import KEYED, KEYS, review
from tests.support.service import COMMAND, Deployment


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("shop"), server=KEYED | {"wait_seconds": 50}) as deployment:
        service = deployment.up()
        entries = [{"type": "item", "item": item, "categories": [item.upper()]} for item in "abcd"]
        service.send([*entries, review("ü", "a"), review("v", "a"), review("v", "b")], wait=True)
        service.settle()
        runner = CliRunner(env={"REVIEWSTREAM_URL": service.url, "REVIEWSTREAM_API_KEY": KEYS["read"]})
        yield lambda line: json.loads(runner.invoke(reviewstream, line, catch_exceptions=False).stdout)


def ids(page):
    return [each["item"] for each in page["items"]]


def test_each_command_prints_its_answer(ask):
    assert ask("stats")["reviews"] == 3
    assert ask("predict ü b")["known_user"]
    assert ask("profile --item a")["reviews"] == 2
    assert ask("explain b --user ü")["because"][0]["item"] == "a"
    assert ask("aspects") == []
    assert sorted(ids(ask("rank a z --user ü --viewed b"))) == ["a", "z"]


def test_list_options_are_passed_on(ask):
    assert ids(ask("recommend ü --category B --category C --exclude b")) == ["c"]
    assert ids(ask("recommend --min-stars 5 --viewed a")) == []
    first = ask("similar a -n 1")
    assert ids(first) == ["b"] != ids(ask(["similar", "a", f"--cursor={first['cursor']}"]))[:1]


def test_a_service_that_is_down_is_one_line(free_port):
    url = f"http://127.0.0.1:{free_port()}"
    done = subprocess.run([*COMMAND, "stats", "--url", url], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith(f"reviewstream: no answer from the service at {url}")
    assert done.stderr.count("\n") == 1
