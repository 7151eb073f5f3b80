"""A small untrained model, and rows as threads."""

import msgspec
import numpy as np
import pyarrow as pa
import torch

from darlib import readers
from darlib.config import ReadSettings
from darlib.history.glove import Glove
from darlib.models.cnn import CNN
from darlib.models.model import Model
from darlib.models.network import Network
from darlib.models.settings import ModelInfo, ModelSettings
from darlib.tagger import to_threads
from darlib.text.tokens import RESERVED, Vocabulary
from tests.support import PHRASES, THINGS

WORDS = sorted({word.strip("?.,!").lower() for texts in PHRASES.values() for text in texts for word in text.split()})


def threads_of(rows):
    table = pa.Table.from_struct_array(pa.array(rows))
    return to_threads([readers.from_table(table, ReadSettings())])


def model(acts=tuple(PHRASES), **settings):
    """Every weight is random, so that every term counts."""
    shape = {
        "encoder": {"embedding": 6, "filters": 4, "widths": [2, 3]},
        "projection": 8,
        "hidden": 5,
        "graph": 7,
        "state": 0,
    }
    shape = msgspec.convert(shape | settings, ModelSettings)
    torch.manual_seed(0)
    words = [*RESERVED, *WORDS, *THINGS]
    network = Network(shape, CNN(shape.encoder, Vocabulary(words)), len(acts)).eval()
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    glove = Glove.quantised(words, np.random.default_rng(0).normal(size=(len(words), 10)))
    return Model(ModelInfo(settings=shape, acts=list(acts), thresholds=[0.5] * len(acts)), network, glove)
