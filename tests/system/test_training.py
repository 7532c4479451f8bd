"""The towers' life cycle in a running service."""

import psutil

from reviewcore.formats.facts import id_key
from reviewcore.monitoring.training import TrainerReport
from reviewcore.registry import Registry
from reviewcore.state.head import Head
from reviewcore.state.keys import home_of
from reviewstream.client import Client
from streams.generator import generate
from tests.support.service import Deployment, wait_until
from tests.support.shop import START

QUICK = {"pinned": False, "training_steps": 5, "first_training": 100_000}


def torch_children(service):
    children = psutil.Process(service.pid).children(recursive=True)
    return [child for child in children if child.status() != "zombie" and "torch_main" in child.cmdline()[-1]]


def test_training_shadow_promotion_and_failures(tmp_path):
    with Deployment(tmp_path, learning=QUICK) as shop, shop.store() as store:
        service, registry = shop.up(), Registry(shop.settings.data_dir)
        client = Client(service.url)
        events = [event for batch in generate(1500, users=200, items=80, end=START) for event in batch]
        client.send(events)
        service.settle()
        user, item = events[-1].user, events[-1].item
        wait_until(lambda: client.profile(user=events[100].user).aspects, "aspects of an early review")

        def states():
            return {(tower.kind, tower.version): tower.state for tower in Head.read(store).towers}

        def encodings(name):
            return [field for field in store.read_key(name) if len(field) == 2]

        # A killed job leaves the service as it was, and the next tower is still trained.
        before = client.predict(user, item)
        training = shop.start("train")
        wait_until(lambda: torch_children(service), "a training")[0].kill()
        assert training.process.wait(170) == 1
        assert "training failed for adlrp" in training.output
        assert TrainerReport.read(store).models["adlrp"].failures == 1
        wait_until(lambda: states() == {("ranm", 1): "shadow"}, "the shadow")
        assert client.predict(user, item) == before

        assert "validation MSE" in shop.command("train").stdout
        wait_until(lambda: states().get(("ranm", 2)) == "shadow", "the second shadow")
        for version in (1, 2):
            shop.command("models", "promote", "ranm", version)
        assert client.predict(user, item).model_version == "online+ranm.2"
        assert "ranm 1 is active again" in shop.command("models", "rollback", "ranm").stdout
        assert client.predict(user, item).model_version == "online+ranm.1"

        # A newcomer is encoded without a retraining.
        client.send({"user": "newcomer", "item": item, "rating": 1, "text": "Awful sound."})
        wait_until(lambda: encodings(home_of("user", id_key("newcomer"))), "the newcomer's encoding")

        path = registry.folder.location / "ranm" / "000002.safetensors"
        path.write_bytes(path.read_bytes()[:-100])
        refused = shop.command("models", "promote", "ranm", 2, check=False)
        assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
        assert "damaged" in shop.command("models", "list").stdout
        assert client.predict(user, item).model_version == "online+ranm.1"

        assert not any("libtorch" in mapped.path for mapped in psutil.Process(service.pid).memory_maps())
        children = torch_children(service)
        service.kill()
        wait_until(lambda: not any(c.is_running() and c.status() != "zombie" for c in children), "no orphan")


def test_going_live_brings_one_training_and_no_alarm(tmp_path):
    learning = QUICK | {"first_training": 500, "rest_seconds": 0}
    with Deployment(tmp_path, learning=learning) as shop, shop.store() as store:
        service = shop.up()
        client = Client(service.url)
        events = [event for batch in generate(6000, users=500, items=80, end=START) for event in batch]
        history, late, live = events[:5000], events[5000:5500], events[5500:]
        for start in range(0, len(history), 500):
            client.send(history[start : start + 500], wait=True)
        wait_until(
            lambda: {"adlrp", "ranm"} <= {each.kind for each in Head.read(store).towers}, "both towers"
        )

        for old, new in zip(late, live, strict=False):
            new.time, old.rating = None, 1.0  # the late reviews' errors are far higher
        client.send([event for pair in zip(late, live, strict=False) for event in pair])
        service.settle()
        assert [line["reason"] for line in service.logged("training the towers")] == ["new reviews"]
        head = Head.read(store)
        assert head.drift_alarms == 0
        assert all(tower.scored for tower in head.towers if tower.kind != "ranker")
