"""An experiment from its start to its adoption, through Kafka, and what is left of it after a restore."""

from benchmarks.shoppers import PRICE, experiment
from reviewcore.contract.events import Purchase, View
from reviewstream import Client
from tests.support.service import Deployment, wait_until


def test_the_recommender_beats_the_holdout_and_decisions_survive(tmp_path, kafka, redis_url, deployment):
    with Deployment(tmp_path / "shop", kafka, redis_url, deployment, server={"wait_seconds": 50}) as shop:
        service, sent = shop.up(), []
        list(experiment(shop, service, sent))
        views, purchases = (sum(type(event) is kind for event in sent) for kind in (View, Purchase))
        with Client(service.url) as client:
            found = wait_until(lambda: (found := client.outcomes()).clicks >= views and found)
            assert (found.clicks, found.purchases, found.value) == (views, purchases, PRICE * purchases)
            result = client.experiment("worth")
            assert result.winner == "default" and not result.warnings
            assert sum(variant.users for variant in result.variants.values()) == found.lists

            client.end_experiment("worth", adopt="default")
            first = client.recommend(record=False).items[0].item
            client.set_rule("recall", "block", items=first)
            policy, result = client.policy(), client.experiment("worth")
        shop.command("backup", tmp_path / "backup")

    with Deployment(tmp_path / "restored") as restored:
        restored.command("restore", tmp_path / "backup")
        with Client(restored.up().url) as client:
            assert (client.policy(), client.experiment("worth")) == (policy, result)
            page = client.recommend("1", 100)
            assert page.variant is None and first not in [each.item for each in page.items]
