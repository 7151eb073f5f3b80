"""What darlib is timed beside. Each peer is given text that is already cleaned."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import fasttext
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from darlib.acts import DEFINITIONS

_MINILM = "Xenova/all-MiniLM-L6-v2"
_BATCH = 2  # larger ones leave the cache, and are slower


def minilm_rate(texts: list[str], cores: int = 1) -> float:
    """Posts a second of MiniLM-L6 in int8 on ONNX Runtime: at most 256 tokens, sorted by length, a batch a core."""
    tokeniser = Tokenizer.from_file(hf_hub_download(_MINILM, "tokenizer.json"))
    tokeniser.enable_truncation(256)
    tokeniser.no_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(_MINILM, "onnx/model_quantized.onnx"), options)

    def encode(batch: list[list[int]]) -> int:
        ids = np.array([row + [0] * (len(batch[0]) - len(row)) for row in batch])
        given = {"input_ids": ids, "attention_mask": (ids > 0).astype(np.int64), "token_type_ids": ids * 0}
        return len(session.run(None, given)[0])

    encode([tokeniser.encode(texts[0]).ids])
    began = time.perf_counter()
    rows = sorted((tokeniser.encode(text).ids for text in texts), key=len, reverse=True)
    with ThreadPoolExecutor(cores) as pool:
        done = sum(pool.map(encode, [rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH)]))
    return done / (time.perf_counter() - began)


def train_fasttext(lines: list[str], acts: list[list[str]], epochs: int) -> fasttext.FastText._FastText:
    """With word pairs, and one binary classifier an act."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        for line, names in zip(lines, acts, strict=True):
            print(*(f"__label__{name}" for name in names), line, file=file)
        file.flush()
        options = {"loss": "ova", "wordNgrams": 2, "dim": 50, "lr": 0.5, "bucket": 500_000, "thread": 1, "verbose": 0}
        return fasttext.train_supervised(file.name, epoch=epochs, **options)


def fasttext_rate(texts: list[str]) -> float:
    """Its speed does not depend on what it has learnt, so the labels are arbitrary."""
    lines, names = [" ".join(text.lower().split()) for text in texts], list(DEFINITIONS)
    model = train_fasttext(lines, [[names[row % len(names)]] for row in range(len(lines))], epochs=1)
    began = time.perf_counter()
    return len(model.predict(lines, k=len(names))[0]) / (time.perf_counter() - began)
