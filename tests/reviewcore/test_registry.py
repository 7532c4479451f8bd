import numpy as np
import pytest

from reviewcore import registry as module
from reviewcore.errors import NewerFormat
from reviewcore.registry import DamagedModel, Registry

WEIGHTS = {"w": np.arange(64, dtype=np.float32)}


def test_versions_count_on_after_pruning(tmp_path):
    registry = Registry(tmp_path)
    for number in range(5):
        registry.publish("ranm", WEIGHTS, {"number": number})
    registry.prune("ranm", keep=2, in_use=[1])
    assert (registry.versions("ranm"), registry.publish("ranm", WEIGHTS, {})) == ([1, 4, 5], 6)
    manifest, tensors = registry.load("ranm", 4)
    assert (manifest.details, tensors["w"].tolist()) == ({"number": 3}, WEIGHTS["w"].tolist())


def test_nan_weights_are_never_stored(tmp_path):
    with pytest.raises(DamagedModel, match="NaN"):
        Registry(tmp_path).publish("ranm", {"w": np.array([np.nan])}, {})
    assert Registry(tmp_path).versions("ranm") == []


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:-1] + b"\x01", lambda b: b"", lambda b: b[9:]]
)
def test_damage_is_noticed(tmp_path, damage):
    registry = Registry(tmp_path)
    registry.publish("ranm", WEIGHTS, {})
    (path,) = tmp_path.rglob("*.safetensors")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DamagedModel):
        registry.load("ranm", 1)


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(module, "FORMAT", module.FORMAT + 1)
        Registry(tmp_path).publish("ranm", WEIGHTS, {})
    with pytest.raises(NewerFormat):
        Registry(tmp_path).load("ranm", 1)
