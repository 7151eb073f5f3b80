"""The one training loop. It runs alone, or on each worker of a torch.distributed group."""

import logging
import tempfile
import time
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pyarrow as pa
import torch

from darlib.history.select import quantised
from darlib.inference.passes import Bank, first_pass, predict
from darlib.models.inputs import REPLY_ROLES, TIMES
from darlib.models.model import Model
from darlib.storage import tables
from darlib.threads import Threads
from darlib.training import checkpoint, curves, metrics, optimisers, workers
from darlib.training.corpus import Buffer, Corpus
from darlib.training.loss import loss

log = logging.getLogger(__name__)
_WARM_UP = 0.05
_CLIP = 5.0


def fit(corpus: Corpus, both: bool, device: str) -> None:
    """Trains the first pass from the folder's model "start" into "first", or `both` passes from "first" into "both".

    Resumes from its checkpoint. Every worker draws the same batches and takes its share of each.
    """
    _Trainer(corpus, both, device).run()


class _Trainer:
    def __init__(self, corpus: Corpus, both: bool, device: str) -> None:
        self.corpus, self.settings, self.both, self.device = corpus, corpus.settings, both, torch.device(device)
        self.phase = "both" if both else "first"
        self.epochs = self.settings.epochs if both else self.settings.first_epochs
        self.model = Model.load(f"{corpus.folder}/{'first' if both else 'start'}")
        self.network = self.model.network.to(device)
        self.uses_history = both and self.model.info.settings.uses_history
        self.load = lru_cache(1)(lambda shards: corpus.load(shards, self.model, self.uses_history, None))
        self.weights = [weight for weight in self.network.parameters() if weight.requires_grad]
        for weight in self.weights:
            weight.grad = torch.zeros_like(weight)  # so that all workers add up the same tensors
        self.optimisers = optimisers.build(self.network, self.settings, both)
        self.checkpoint = f"{corpus.folder}/checkpoint-{self.phase}.safetensors"
        self.progress = checkpoint.restore(self.checkpoint, self.network, self.optimisers)
        self.saved_at = time.monotonic()

    def run(self) -> None:
        progress = self.progress
        if progress.epoch or progress.step:
            log.info("%s: resuming at epoch %d, step %d", self.phase, progress.epoch + 1, progress.step)
        while progress.epoch < self.epochs:
            began = time.monotonic()
            figures = {"loss": self._epoch()}
            if not workers.rank():
                figures |= self._validate() | {"seconds": time.monotonic() - began}
                shown = ", ".join(f"{name} {value:.4g}" for name, value in figures.items())
                log.info("%s: epoch %d of %d: %s", self.phase, progress.epoch + 1, self.epochs, shown)
                for name, value in figures.items():
                    progress.curves.setdefault(name, []).append(value)
                curves.write(f"{self.corpus.out}/tensorboard/{self.phase}", progress.curves)
            progress.epoch, progress.step = progress.epoch + 1, 0
            self._save()
        if not workers.rank():
            self.model.save(f"{self.corpus.folder}/{self.phase}")

    def _save(self) -> None:
        if not workers.rank():
            checkpoint.save(self.checkpoint, self.network, self.optimisers, self.progress)
        self.saved_at = time.monotonic()

    def _batches(self, bank: Bank | None) -> Iterator[tuple[Buffer, np.ndarray, np.ndarray | None]]:
        """An epoch's windows, each batch with its rows of the bank. The seed and the epoch decide them all."""
        random = np.random.default_rng([self.settings.seed, self.both, self.progress.epoch])
        for shards in self.corpus.buffers(random):
            is_varied = self.settings.variations and not self.both
            data = self.corpus.load(shards, self.model, False, random) if is_varied else self.load(shards)
            data = data._replace(roles=data.roles.copy())
            for columns in (REPLY_ROLES, TIMES):
                lacks = random.random(len(data.threads)) < self.settings.reply_dropout
                data.roles[lacks[data.threads.thread], columns] = 0
            rows_TSK = bank.rows(data.selection) if bank and data.selection else None
            order = random.permutation(len(data.windows))
            for chosen in np.array_split(order, -(-len(order) // self.settings.batch_windows)):
                kept = random.random((len(chosen), 1, 1)) >= self.settings.history_dropout
                yield data, chosen, None if rows_TSK is None else rows_TSK[data.windows.thread[chosen]] * kept

    def _epoch(self) -> float:
        """The mean loss a post, over this worker's posts."""
        progress, mine = self.progress, slice(workers.rank(), None, workers.count())
        bank = self._refresh_bank() if self.uses_history else None
        self.network.train()
        seen, total, counted, all_posts = 0, 0.0, 0, sum(self.corpus.posts.values())
        for step, (data, chosen, rows_BSK) in enumerate(self._batches(bank)):
            posts = int(data.windows.batch(chosen).owned_BN.sum())
            seen += posts
            if step < progress.step:
                continue
            seeds = [self.settings.seed, self.both, progress.epoch, step, workers.rank()]
            torch.manual_seed(int(np.random.SeedSequence(seeds).generate_state(1)[0]))
            self.network.zero_grad(set_to_none=False)
            if len(chosen[mine]):
                batch = data.windows.batch(chosen[mine])
                history = bank.history(rows_BSK[mine], self.network) if bank and rows_BSK is not None else None
                summed = loss(self.network, data, batch, self.both, history, self.settings)
                (summed / posts).backward()
                total, counted = total + summed.item(), counted + int(batch.owned_BN.sum())
            self._step((progress.epoch + (seen - posts / 2) / all_posts) / self.epochs)
            progress.step = step + 1
            if time.monotonic() - self.saved_at > self.settings.checkpoint_seconds:
                self._save()
                if not workers.rank():
                    log.info(
                        "%s: checkpoint at epoch %d, %d%%", self.phase, progress.epoch + 1, 100 * seen // all_posts
                    )
        return total / max(counted, 1)

    def _step(self, done: float) -> None:
        """The rate rises, then falls to zero as `done` goes to 1."""
        workers.add_up([weight.grad for weight in self.weights if weight.grad is not None])
        torch.nn.utils.clip_grad_norm_(self.weights, _CLIP, foreach=True)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
            optimiser.step()

    def _refresh_bank(self) -> Bank:
        """Every post's state under today's weights, in a mapped file. Each shard's are computed once and shared."""
        self.network.eval()
        width, shards = 2 * self.model.info.settings.hidden, sorted(self.corpus.posts)
        with tempfile.TemporaryFile() as file:
            states = np.memmap(file, np.int8, "w+", shape=(1 + sum(self.corpus.posts.values()), width))
        starts = 1 + np.cumsum([0, *(self.corpus.posts[shard] for shard in shards)])
        for i in range(workers.rank(), len(shards), workers.count()):
            first = first_pass(self.model, self.corpus.threads(shards[i]), states=False)
            states[starts[i] : starts[i + 1]] = quantised(first.by_post(first.states))
        for i in range(len(shards)):
            span = slice(starts[i], starts[i + 1])
            states[span] = workers.share(self.network.tensor(states[span]), i % workers.count()).cpu().numpy()
        return Bank(pa.array(np.concatenate([self.corpus.threads(shard).post_key for shard in shards])), states)

    def _validate(self) -> dict[str, float]:
        self.network.eval()
        dev, info = Threads(tables.read_arrow(f"{self.corpus.folder}/dev.arrow")), self.model.info
        truth = metrics.labelled(dev, info.acts, self.settings.quiet_days)
        scores = metrics.score(info, dev, truth, predict(self.model, dev.without_labels(), self.both, states=False))
        figures = {f"dev_{name}": scores[name] for name in ("log_loss", "hamming", "micro_f1", "macro_f1")}
        return figures | {
            f"dev_next_{name}": value for name, value in scores.get("next_act", {}).get("model", {}).items()
        }
