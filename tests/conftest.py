import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.services"]

# Only the tests of the careful reader load the pretrained models, and they ask for it.
os.environ["REVIEWSTREAM_TEXT__CAREFUL"] = "false"
# Every S3 client here is given its endpoint and key, and none may look for a cloud machine's own.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """Gives the path of a public data file, or skips the test where the data is absent."""
    folder = Path(os.environ.get("REVIEW_DATA", Path(__file__).parents[2] / "shared" / "data"))

    def find(name):
        if not (folder / name).exists():
            pytest.skip(f"{name} is absent: set REVIEW_DATA to the folder that holds it")
        return folder / name

    return find
