from contextlib import closing

import pytest

from reviewcore.archive import Archive
from reviewcore.backends import open_log
from reviewcore.contract.events import Review
from reviewcore.settings import Settings
from tests.support.shop import START, Shop
from trainers.jobs import trainer


@pytest.mark.parametrize(("text", "asked"), [("", []), ("Warm tone.", [{"train": "adlrp"}])])
def test_the_service_trains_towers_only_where_there_is_text(tmp_path, monkeypatch, text, asked):
    pytest.importorskip("torch")
    shop, requests = Shop(tmp_path), []
    reviews = [Review(f"u{n}", f"i{n % 7}", 5.0, text=text, time=START + n) for n in range(100)]
    shop.learner.learn(reviews, shop.facts(reviews, live=True))
    Archive(tmp_path, durable=False).append([shop.learner.hand_over()])
    shop.learner.commit("", 0)
    monkeypatch.setattr(trainer.TorchProcess, "ask", lambda _, **request: requests.append(request))
    monkeypatch.setattr("trainers.jobs.schedule.CALM_SECONDS", 0)
    settings = Settings(data_dir=tmp_path, learning={"first_training": 100})
    with closing(open_log(settings)) as log, closing(trainer.Trainer(settings, log, shop.store)) as role:
        role.step()
    assert requests == asked
