"""The server on real Kafka and Redis, when one of them is down or hangs."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

from tests.support.api import review, scrape, server_alone
from tests.support.service import wait_until

PREDICT = "/v1/predict?user=u&item=i"
READS = [
    PREDICT,
    "/v1/recommend",
    "/v1/similar?item=i",
    "/v1/explain?item=i",
    "/v1/stats",
    "/v1/status",
    "/readyz",
]


def statuses(http, paths):
    with ThreadPoolExecutor(len(paths)) as threads:
        return {response.status_code for response in threads.map(http.get, paths)}


def test_without_redis_answers_are_503_and_events_are_kept(tmp_path, kafka, own_redis, deployment):
    redis = own_redis()
    with server_alone(tmp_path, kafka=kafka, redis=redis.url, name=deployment) as http:
        for fail, mend in (
            (redis.kill, redis.start),
            (
                lambda: os.kill(redis.process.pid, signal.SIGSTOP),
                lambda: os.kill(redis.process.pid, signal.SIGCONT),
            ),
        ):
            assert statuses(http, READS) == {200}
            fail()
            assert statuses(http, [*READS, "/v1/profile?user=u"] * 5) == {503}
            assert http.get(PREDICT).headers["retry-after"] == "1"
            assert "127.0.0.1" not in http.get("/readyz").text
            assert http.get("/healthz").status_code == 200
            assert scrape(http)["backend_up", "store"] == 0
            assert http.post("/v1/events?wait=true", json=review()).status_code == 202
            mend()
            wait_until(lambda: statuses(http, READS) == {200})
        wait_until(lambda: http.get("/v1/stats").json()["pending"] == 2)


def test_without_kafka_reads_go_on_and_writes_are_503(tmp_path, own_kafka, redis_url, deployment):
    kafka = own_kafka()
    with server_alone(tmp_path, kafka=kafka.address, redis=redis_url, name=deployment) as http:
        assert http.get("/v1/stats").json()["pending"] == 0
        os.kill(kafka.process.pid, signal.SIGSTOP)
        with ThreadPoolExecutor(20) as threads:
            writes = [threads.submit(http.post, "/v1/events", json=review()) for _ in range(20)]
            assert http.get(PREDICT).status_code == 200
            assert not any(write.done() for write in writes)
            assert statuses(http, READS) == {200}
            assert {write.result().status_code for write in writes} == {503}
        assert http.get("/v1/stats").json()["pending"] == 1
        metrics = scrape(http)
        assert (metrics["backend_up", "store"], metrics["backend_up", "log"]) == (1, 0)

        os.kill(kafka.process.pid, signal.SIGCONT)
        wait_until(lambda: http.post("/v1/events", json=review()).status_code == 202)
        kafka.kill()
        assert http.post("/v1/events", json=review()).status_code == 503
        assert statuses(http, READS) == {200}
