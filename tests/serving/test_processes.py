"""Several server processes behind one port."""

import httpx
import psutil

from tests.support.api import scrape
from tests.support.service import Deployment, wait_until

PREDICT = "/v1/predict?user=u&item=i"


def server_children(service):
    children = psutil.Process(service.pid).children()
    return [each for each in children if psutil.CONN_LISTEN in {c.status for c in each.net_connections()}]


def ask_with_paused(process, url, times):
    """Leaves the requests to the other process."""
    process.suspend()
    try:
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
            for _ in range(times):
                http.get(PREDICT).raise_for_status()
    finally:
        process.resume()


def test_counts_cover_every_process_and_outlive_one_and_none_outlives_the_first(tmp_path):
    with Deployment(tmp_path, server={"workers": 2}) as deployment:
        service = deployment.up()
        first, (second,) = psutil.Process(service.pid), server_children(service)
        ask_with_paused(second, service.url, 3)
        ask_with_paused(first, service.url, 4)

        second.kill()
        wait_until(lambda: service.logged("failed; starting again"))
        (third,) = wait_until(lambda: server_children(service))
        ask_with_paused(first, service.url, 5)
        metrics = scrape(service.http)
        assert metrics["http_requests_total", "GET", "/v1/predict", "200"] == 12
        assert metrics["http_request_seconds_count", "GET", "/v1/predict"] == 12

        service.kill()
        wait_until(lambda: not third.is_running() or third.status() == psutil.STATUS_ZOMBIE)
