"""Backup of a running service, restore and rebuild, by the real commands in both modes."""

import shutil

import pytest

from tests.support.service import Deployment

REVIEWS = [
    {
        "user": f"u{n % 37}",
        "item": f"i{n % 23}",
        "rating": 1 + n % 5,
        "text": "Good strings.",
        "time": 1000 + n,
    }
    for n in range(300)
]
ITEMS = [
    {
        "type": "item",
        "item": f"i{n}",
        "parent": f"p{n // 2}",
        "attributes": {"price": n, "old": None},
        "time": 1,
    }
    for n in range(23)
]


def answers(service):
    return [
        service.get("/v1/predict", user="u1", item="i2"),
        service.get("/v1/recommend", user="u3")["items"],
        service.get("/v1/recommend", where="price<9")["items"] or pytest.fail("no item is cheap"),
        service.get("/v1/profile", user="u5"),
        service.get("/v1/profile", item="i5"),
        service.settle(),
    ]


@pytest.mark.parametrize("mode", ["embedded", "kafka"])
def test_a_backup_taken_while_running_restores_the_service(request, mode, tmp_path, deployment):
    servers = (
        [] if mode == "embedded" else [*map(request.getfixturevalue, ("kafka", "redis_url")), deployment]
    )
    with Deployment(tmp_path, *servers) as shop:
        service = shop.up()
        service.send(ITEMS + REVIEWS[:200])
        assert "through event 223" in shop.command("backup", "saved").stdout
        assert "in use" in shop.command("rebuild", check=False).stderr
        service.send(REVIEWS[200:])
        service.settle()
        before = answers(service)
        service.stop()

        state = shop.state()
        assert "300 reviews" in shop.command("rebuild").stdout
        assert shop.state() == state

        # Feast's registry is kept only to spare the seconds that it takes to apply.
        for path in shop.settings.data_dir.iterdir():
            if path.name != "feast":
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        assert "200 reviews" in shop.command("restore", "saved", "--replace").stdout
        service = shop.up()
        if mode == "embedded":
            assert service.get("/v1/profile", user="u5")["reviews"] == 6
            service.send(REVIEWS[200:])  # Kafka still holds these, but the embedded log is gone
        service.settle()
        assert answers(service) == before
