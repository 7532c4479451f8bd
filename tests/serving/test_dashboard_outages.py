"""The dashboard of a service on real Kafka and Redis, as each part of it fails."""

from playwright.sync_api import expect

from tests.support.api import review
from tests.support.service import Deployment


def test_it_names_a_reject_a_frozen_worker_and_each_back_end_that_is_down(
    page, tmp_path, own_kafka, own_redis
):
    kafka, redis = own_kafka(), own_redis()
    with Deployment(tmp_path, kafka.address, redis.url) as shop:
        service = shop.up()
        with shop.log() as log:
            log.append("reviews", [(0, b'{"user": "u", "item": "i", "rating": 9}')])
        service.settle()
        page.goto(service.url)
        expect(page.locator("#state")).to_have_text("Live")
        expect(page.locator("#rejects")).to_contain_text("rating must be a number from 1 to 5")

        writer, state = (
            service.child("writer"),
            page.locator("#workers tr", has_text="Writer").locator(".pill"),
        )
        writer.suspend()
        try:
            service.send(review())
            # It is in the outbox, and not in the archive.
            expect(page.locator("#reviews b")).to_have_text("1")
            assert [each["item"] for each in service.get("/v1/reviews")["reviews"]] == ["something"]
            expect(state).to_have_text("silent")
        finally:
            writer.resume()
        expect(state).to_have_text("working")

        redis.kill()
        expect(page.locator("#state")).to_have_text("Unavailable")
        page.get_by_role("link", name="Insights").click()
        expect(page.locator("#page [role=alert]").first).to_contain_text("Redis")
        redis.start()
        expect(page.locator("#state")).to_have_text("Live")
        page.get_by_role("button", name="Try again").first.click()
        expect(page.locator("#page")).to_contain_text("No complaint has risen")

        kafka.kill()
        expect(page.locator("#state")).to_have_text("Degraded")
        expect(page.locator("#banner")).to_contain_text("New reviews may not show")
