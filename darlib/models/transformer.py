"""HUH + BERT: a Hugging Face encoder, mean-pooled, in place of the CNN."""

import json
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from darlib.columns import Column, Ragged, offsets_of
from darlib.errors import DarError
from darlib.models.settings import EncoderSettings

try:
    import tokenizers
    import transformers
except ImportError as error:
    raise DarError("a transformer encoder needs the transformer extra: pip install '.[transformer]'") from error

_CPU_TOKENS, _GPU_TOKENS = 256, 12288
_LENGTH_STEP = 16


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


class Transformer(nn.Module):
    rounded = False
    """True uses bfloat16 outside training too, where the device has it."""

    def __init__(self, settings: EncoderSettings, body: Any, tokeniser: Any) -> None:
        super().__init__()
        self.settings, self.body, self.tokeniser = settings, body, tokeniser
        self.width = body.config.hidden_size
        body.get_input_embeddings().requires_grad_(False)
        tokeniser.no_padding()
        tokeniser.no_truncation()

    @classmethod
    def pretrained(cls, settings: EncoderSettings) -> Transformer:
        assert settings.transformer
        config = transformers.AutoConfig.from_pretrained(settings.transformer)
        dropouts = [name for name, value in config.to_dict().items() if "dropout" in name and value]
        config.update(dict.fromkeys(dropouts, settings.transformer_dropout))
        body = transformers.AutoModel.from_pretrained(settings.transformer, config=config)
        return cls(settings, body, transformers.AutoTokenizer.from_pretrained(settings.transformer).backend_tokenizer)

    @classmethod
    def from_files(cls, settings: EncoderSettings, files: dict[str, bytes]) -> Transformer:
        config = transformers.AutoConfig.for_model(**json.loads(files["transformer.json"]))
        tokeniser = tokenizers.Tokenizer.from_buffer(files["tokenizer.json"])
        return cls(settings, transformers.AutoModel.from_config(config), tokeniser)

    def files(self) -> dict[str, bytes]:
        config, tokeniser = self.body.config.to_json_string(), self.tokeniser.to_str()
        return {"transformer.json": config.encode(), "tokenizer.json": tokeniser.encode()}

    def tokenise(self, texts: Column) -> Ragged:
        limit, tail = self.settings.max_tokens, self.settings.max_tokens // 3
        rows = [encoding.ids for encoding in self.tokeniser.encode_batch_fast(texts.to_pylist())]
        rows = [ids if len(ids) <= limit else ids[: limit - tail] + ids[len(ids) - tail :] for ids in rows]
        values = np.array([token for ids in rows for token in ids], np.int32)
        return Ragged(values, offsets_of(np.array([len(ids) for ids in rows])))

    def forward(self, tokens: Ragged) -> Tensor:
        """[posts, width], in batches of posts of about one length."""
        device, lengths = self.body.device, tokens.lengths
        order = np.argsort(lengths, kind="stable")
        batch = np.cumsum(lengths[order]) // (_CPU_TOKENS if device.type == "cpu" else _GPU_TOKENS)
        is_rounded = (self.training or self.rounded) and _has_bfloat16(device)
        # In bfloat16 a CPU prepares a kernel for each new shape, and its fused attention is slower than the plain one.
        step = _LENGTH_STEP if is_rounded and device.type == "cpu" else 1
        if step > 1 and self.body.config._attn_implementation != "eager":
            self.body.set_attn_implementation("eager")
        pooled = []
        for rows in np.split(order, np.flatnonzero(np.diff(batch)) + 1):
            real = torch.from_numpy(np.arange(-(-lengths[rows].max() // step) * step) < lengths[rows, None])
            ids = torch.full(real.shape, self.body.config.pad_token_id or 0)
            ids, real = (
                ids.masked_scatter(real, torch.tensor(tokens.take(rows).values).long()).to(device),
                real.to(device),
            )
            with torch.autocast(device.type, torch.bfloat16, enabled=is_rounded):
                states = self.body(input_ids=ids, attention_mask=real.long()).last_hidden_state.float()
            pooled.append((states * real[..., None]).sum(1) / real.sum(1, keepdim=True))
        return torch.cat(pooled)[torch.from_numpy(np.argsort(order))]
