import re
from pathlib import Path

import pytest
from pydantic import BaseModel

from reviewcore.errors import BadInput
from reviewcore.settings import Settings


def test_a_flag_beats_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    config = tmp_path / "settings.toml"
    config.write_text(
        '\ufeffport = 1\nname = "file"\nhost = "file"\n[learning]\ncache_rows = 1\npinned = true\n'
    )
    monkeypatch.setenv("REVIEWSTREAM_PORT", "2")
    monkeypatch.setenv("REVIEWSTREAM_NAME", "environment")
    monkeypatch.setenv("REVIEWSTREAM_LEARNING__CACHE_ROWS", "2")
    settings = Settings.load(config, port=3, name=None)
    assert (settings.port, settings.name, settings.host) == (3, "environment", "file")
    assert (settings.learning.cache_rows, settings.learning.pinned) == (2, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prot = 1", "prot is not a setting"),
        ("[text]\naspect = 3", "text.aspect is not"),
        ("port = ", "cannot read"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, text, message):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(BadInput, match=message):
        Settings.load(tmp_path / "settings.toml")


@pytest.mark.parametrize("variable", ["REVIEWSTREAM_PROT", "REVIEWSTREAM_TEXT__PROT"])
def test_an_unknown_variable_is_an_error(monkeypatch, variable):
    monkeypatch.setenv(variable, "1")
    with pytest.raises(BadInput, match=r"(?i)prot is not a setting"):
        Settings.load()


def names_in(model):
    for name, field in model.model_fields.items():
        nested = isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)
        yield from names_in(field.annotation) if nested else [name]


def test_every_setting_is_in_the_docs():
    docs = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").glob("*.md"))
    assert [
        name for name in names_in(Settings) if not re.search(rf"(?im)(^|[`.]|__|# or ){name}\b", docs)
    ] == []
