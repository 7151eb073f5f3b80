import json

import numpy as np
import pytest

from darlib import DarError, storage
from darlib.inference.passes import predict
from darlib.models.model import Model
from tests import tiny
from tests.support import forum


def test_a_saved_model_predicts_as_before(place):
    model, threads = tiny.model(), tiny.threads_of(forum())
    model.save(place)
    np.testing.assert_allclose(
        predict(Model.load(place), threads, False)[0], predict(model, threads, False)[0], atol=0.02
    )


def test_an_unknown_format_a_torn_file_and_another_folder_are_refused(tmp_path):
    tiny.model().save(str(tmp_path))
    weights, info = tmp_path / "weights.safetensors", tmp_path / "model.json"
    weights.write_bytes(weights.read_bytes()[:500])
    with pytest.raises(DarError, match="damaged"):
        Model.load(str(tmp_path))
    info.write_text(json.dumps(json.loads(info.read_text()) | {"format": 99}))
    with pytest.raises(DarError, match="format 99"):
        Model.load(str(tmp_path))
    storage.delete(str(info))
    with pytest.raises(DarError, match="not a model"):
        Model.load(str(tmp_path))
