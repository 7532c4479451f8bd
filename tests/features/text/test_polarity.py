import numpy as np
import pytest

from features.text.polarity import PolarityModel
from reviewcore.errors import BadInput


@pytest.mark.parametrize(
    ("known", "asked"),
    [
        (["الأكل لذيذ", "الأكل ليس لذيذ"], ["في اكل لذيييييذ", "اكل ليسَ لذيذ"]),
        (["it fits", "it never fits"], ["FITS", "never fits"]),
        (["很好", "很差"], ["好", "差"]),
    ],
)
def test_any_script_is_learned_and_negation_survives(known, asked):
    model = PolarityModel().fit(known * 20, np.array([1, -1] * 20))
    assert model.predict(asked).tolist() == [1, -1]
    assert abs(model.predict([""])).tolist() == [1]
    assert model.predict([]).tolist() == []


def test_one_class_is_refused():
    with pytest.raises(BadInput, match="both"):
        PolarityModel().fit(["good", "fine"], np.ones(2))
