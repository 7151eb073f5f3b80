import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests import tiny

TEXTS = st.lists(st.lists(st.sampled_from([*tiny.WORDS, "zzz"]), max_size=9).map(" ".join), min_size=1, max_size=5)


@given(TEXTS)
def test_the_table_gives_the_padded_convolutions_values_and_gradients(texts):
    cnn = tiny.model().network.encoder
    tokens = cnn.tokenise(pa.array(texts))
    plain, table = cnn.plain(tokens), cnn.pool(tokens)
    torch.testing.assert_close(table, plain, atol=1e-5, rtol=1e-5)
    weights = [convolution.weight for convolution in cnn.convolutions]
    torch.testing.assert_close(
        *(torch.autograd.grad(x.square().sum(), weights) for x in (table, plain)), atol=1e-4, rtol=0
    )
    cnn.freeze()
    torch.testing.assert_close(cnn.pool(tokens), plain, atol=0.03, rtol=0)


def test_the_opening_is_pooled_as_a_post_of_its_own():
    cnn = tiny.model(encoder={"embedding": 6, "filters": 4, "opening": 2}).network.encoder
    whole, opening = cnn(cnn.tokenise(pa.array(["that worked with my printer"]))).chunk(2, 1)
    torch.testing.assert_close(opening, cnn.plain(cnn.tokenise(pa.array(["that worked"]))))
    assert not np.allclose(whole.detach(), opening.detach())


def test_the_sentence_layer_reads_each_sentence_alone_in_every_form():
    cnn = tiny.model(encoder={"embedding": 6, "filters": 4, "opening": 0, "sentence_layer": 5}).network.encoder
    cnn.ends_sentence[cnn.tokenise(pa.array(["now"])).values] = True
    sentences = ["the printer runs perfectly now", "but the router still does not work"]
    tokens = cnn.tokenise(pa.array([" ".join(sentences), "", *sentences]))
    together, empty, *alone = trained = cnn(tokens)
    torch.testing.assert_close(together, torch.maximum(*alone))
    assert not empty[:12].any()
    cnn.freeze()
    with torch.no_grad():
        torch.testing.assert_close(cnn(tokens), trained, atol=0.05, rtol=0)


def test_accents_are_folded_unless_the_model_was_trained_without():
    for folds in (True, False):
        cnn = tiny.model(encoder={"fold_accents": folds}).network.encoder
        plain, *accented = cnn.tokenise(pa.array(["camera", "Caméra", "came\u0301ra"])).values
        assert [token == plain for token in accented] == [folds, folds]


@pytest.mark.parametrize("widths", [(1,), (2, 1), (3, 3), (3, 4, 5), (1, 7)])
def test_the_frozen_table_holds_for_any_widths(widths):
    cnn = tiny.model(encoder={"embedding": 6, "filters": 4, "widths": widths}).network.encoder
    tokens = cnn.tokenise(pa.array([" ".join(tiny.WORDS[:length]) for length in range(12)]))
    cnn.freeze()
    torch.testing.assert_close(cnn.pool(tokens), cnn.plain(tokens), atol=0.03, rtol=0)
