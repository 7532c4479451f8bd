import tempfile

import pytest

from streams.files import ReadOptions, read


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Saves text or bytes as a file, and gives its events and summary."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def load(content, **options):
        path = tmp_path / "input" / "file"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        reading = read(path, ReadOptions(**options))
        events = [event for batch in reading for event in batch]
        assert len(events) == reading.total
        return events, reading.summary

    return load
