"""What `?wait=true` says of each event. It has a service of its own, since it floods one item."""

import pytest

from tests.support.api import review
from tests.support.service import Deployment


@pytest.fixture
def service(tmp_path):
    with Deployment(tmp_path, server={"wait_seconds": 50}) as deployment:
        yield deployment.up()


def test_a_receipt_says_what_became_of_each_event(service):
    def reasons(events):
        receipt = service.send(events, wait=True).json()
        return {each["index"]: each["reason"] for each in receipt.get("not_learned", [])}

    first, view = (
        review("receipt", time=1.6e9),
        {"type": "view", "user": "looker", "item": "i", "time": 1.6e9},
    )
    assert reasons([first, view]) == {}
    older = first | {"rating": 1, "time": 1.5e9}
    found = reasons([review("receipt", "another", time=1.6e9), first, older, view, first | {"time": None}])
    assert list(found) == [1, 2, 3, 4] and "later version" in found.pop(2)
    assert set(found.values()) == {"the shop has this already"}

    # These fill several messages and commits.
    many = [review(f"receipt {n // 2}", time=1.6e9, text="Warm tone. " * 20) for n in range(6000)]
    assert list(reasons(many)) == list(range(1, 6000, 2))
