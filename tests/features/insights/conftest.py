from contextlib import closing

import pytest

from tests.support.insights import ArchivedShop


@pytest.fixture
def shop(tmp_path):
    shop = ArchivedShop(tmp_path)
    with closing(shop.store):
        yield shop
        shop.insights.close()
