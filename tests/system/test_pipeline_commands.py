"""`up`, `demo` and `run` as a user meets them, with nothing else to start."""

import signal
import socket

import msgspec
import psutil
import pytest

from reviewcore.state.head import HEAD_FIELD, MODEL_KEY, Head
from reviewcore.store import Changes
from tests.support.service import Deployment, is_alive, wait_until


@pytest.fixture
def shop(tmp_path):
    with Deployment(tmp_path) as shop:
        yield shop


def failure(shop, *arguments):
    done = shop.command(*arguments, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    return line


def test_a_taken_port(shop):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for arguments in ["up", "--port"], ["run", "writer", "--metrics-port"]:
            assert "already in use" in failure(shop, *arguments, port)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["up", "--kafka", "127.0.0.1:1"], "--kafka and --redis go together"),
        (["run", "learner"], "needs --kafka and --redis"),
        (["run", "learner", "--host", "0.0.0.0"], "needs an API key"),
    ],
)
def test_settings_that_cannot_work(shop, arguments, words):
    assert words in failure(shop, *arguments)


def test_servers_that_are_down(shop, redis_url, free_port):
    nowhere = f"127.0.0.1:{free_port()}"
    assert f"Redis at {nowhere}" in failure(shop, "up", "--kafka", nowhere, "--redis", f"redis://{nowhere}")
    assert f"Kafka at {nowhere}" in failure(shop, "up", "--kafka", nowhere, "--redis", redis_url)


def test_state_of_a_later_release_is_refused_untouched(shop):
    with shop.store() as store:
        head = msgspec.msgpack.encode(Head(format=99))
        store.commit(store.claim(), Changes([MODEL_KEY], [HEAD_FIELD], [head]))
        assert "format version 99" in failure(shop, "up")
        assert list(store.cells()) == [(MODEL_KEY, HEAD_FIELD, head)]


def test_up_holds_its_folder_and_keeps_no_erased_words_in_it(shop):
    (shop.folder / "features.py").write_text("raise SystemExit('the features.py of the user was imported')")
    service = shop.up()
    assert "is in use by another reviewstream" in failure(shop, "up")

    def files_with_the_words():
        paths = shop.settings.data_dir.glob("*.sqlite*")
        return [path for path in paths if b"quokka" in path.read_bytes()]

    text = "The quokka strap is wonderful. " * 300
    service.send([{"user": "u", "item": "i", "rating": 5, "text": text}])
    assert files_with_the_words()
    with shop.log() as log:
        log.append("reviews", [(0, b'{"user": "u", "text": "quokka"}')])
    service.send([{"type": "delete_user", "user": "u"}])
    assert service.settle() == {"reviews": 0, "users": 0, "items": 0, "rejected": 1, "pending": 0}
    wait_until(lambda: not files_with_the_words(), "the words to leave the files", seconds=60)
    assert "quokka" not in service.output


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_up_ends_with_its_compilers_while_it_compiles(shop, tmp_path, number):
    shop.environment["NUMBA_CACHE_DIR"] = str(tmp_path / "empty")
    service = shop.start("up")
    compilers = wait_until(lambda: len(found := psutil.Process(service.pid).children()) > 1 and found)
    assert service.stop(number) == (0 if number == signal.SIGTERM else -number)
    wait_until(lambda: not any(map(is_alive, compilers)), "the compilers to end")
    assert not list((tmp_path / "empty").rglob("kernel.learn*.nbc"))
    assert "is ready" not in service.output


def test_the_demo_says_that_it_is_generated_and_leaves_nothing(shop, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    shop.environment["TMPDIR"] = str(scratch)
    shop.environment |= {"REVIEWSTREAM_LEARNING__PINNED": "false", "REVIEWSTREAM_LEARNING__TOWERS": "false"}
    demo = shop.start("demo").ready()
    wait_until(lambda: demo.stats().get("reviews", 0) > 12_020, "history and some live reviews")
    assert "generated" in demo.output
    wait_until(lambda: demo.get("/v1/issues", item="generated-failing-item")["total"], "the failing product")
    assert "generated-item-399" in [burst["item"] for burst in demo.get("/v1/admin/bursts")["bursts"]]
    wait_until(lambda: demo.get("/v1/outcomes")["clicks"], "a shopper's click")
    assert demo.get("/v1/admin/experiments")["experiments"][0]["variants"]["default"]["users"]
    assert demo.stats()["rejected"] == 0
    assert demo.stop(signal.SIGINT) == 0
    assert not shop.settings.data_dir.exists()
    assert list(scratch.iterdir()) == []
