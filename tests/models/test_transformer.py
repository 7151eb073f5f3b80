import pyarrow as pa
import torch

from darlib.models import transformer
from darlib.models.settings import EncoderSettings
from tests.support import forum


def test_bfloat16_with_its_padding_gives_nearly_the_same_vectors(minilm, monkeypatch):
    encoder = transformer.Transformer.pretrained(EncoderSettings(transformer=minilm)).eval()
    tokens = encoder.tokenise(pa.array([row["body"] for row in forum(2)]))
    with torch.no_grad():
        exact = encoder(tokens)
        monkeypatch.setattr(transformer, "_has_bfloat16", lambda device: True)
        torch.testing.assert_close(encoder(tokens), exact)
        encoder.rounded = True
        assert 0 < (encoder(tokens) - exact).abs().max() < 0.05
