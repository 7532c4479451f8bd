"""The whole service on a Redis that is set to evict."""

import redis

from tests.reviewcore.test_redis import evict
from tests.support.api import review
from tests.support.service import Deployment, wait_until


def test_learning_stops_while_redis_may_evict_and_what_was_evicted_comes_back(
    tmp_path, kafka, own_redis, deployment
):
    server = own_redis()
    admin = redis.Redis.from_url(server.url)
    reviews = [review(f"u{n}", f"i{n % 7}", time=86_400 + n) for n in range(200)]
    with Deployment(tmp_path, kafka, server.url, deployment) as shop:
        service = shop.up()
        service.send(reviews)
        service.settle()

        admin.config_set("maxmemory-policy", "allkeys-random")
        wait_until(lambda: "allkeys-random" in str(service.get("/v1/status")["problems"]), "the status")
        assert "set it to noeviction" in service.output
        kept = {key: admin.dump(key) for key in admin.keys()[::2] if b"." not in key}
        evict(admin, "allkeys-random")
        for key, value in kept.items():  # as if only some had gone
            admin.restore(key, 0, value, replace=True)
        service.send([*reviews, review("new")])

        admin.config_set("maxmemory-policy", "noeviction")
        wait_until(lambda: service.logged("Redis has lost keys; making the state again"))
        stats = service.settle()
        assert (stats["reviews"], stats["users"]) == (201, 201)
        assert {service.get("/v1/profile", user=each["user"])["reviews"] for each in reviews} == {1}
