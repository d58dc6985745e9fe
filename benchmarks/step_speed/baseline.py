"""What the two PyTorch baselines share: corruption in a collator, and the loop."""

import random

import numpy as np
import torch

from benchmarks.step_speed.workload import SPECIAL_IDS, Workload
from data_prep.corpus import Corpus, Row
from kgplm_jax.config import TrainConfig
from tests.reference import corruption

Batch = dict[str, torch.Tensor]


class Collator:
    def __init__(self, work: Workload) -> None:
        self.objective, self.table = work.objective, Corpus(work.corpus).table()
        self.first_position = work.sizes.first_position
        self.ordinary_ids = sorted(set(range(work.sizes.vocabulary)) - set(SPECIAL_IDS))

    def __call__(self, rows: list[Row]) -> Batch:
        return torch.utils.data.default_collate([self.corrupt(row) for row in rows])

    def corrupt(self, row: Row) -> dict[str, np.ndarray]:
        objective, places = self.objective, np.arange(len(row.tokens))
        is_ordinary = (row.segments > 0) & ~np.isin(row.tokens, SPECIAL_IDS)
        ordinary, spans = places[is_ordinary].tolist(), corruption.spans_of(row.span_ids.tolist())
        masks = corruption.select(
            random, ordinary, spans, objective.mask_ratio, objective.mask_span_probability
        )
        spans = {number: span for number, span in spans.items() if row.span_classes[number] >= 0}
        swaps = corruption.select(
            random, ordinary, spans, objective.replace_ratio, objective.replace_span_probability
        )
        tokens, ids = row.tokens.tolist(), self.ordinary_ids
        replaced = corruption.k_replace(
            random, tokens, swaps, row.span_classes, row.span_entities, self.table, ids
        )
        opens = np.diff(row.segments, prepend=-1) != 0
        return {
            "tokens": np.array(tokens),
            "segments": row.segments.copy(),
            "positions": self.first_position + places - np.maximum.accumulate(places * opens),
            "ordinary": is_ordinary,
            "masked": np.array(corruption.k_mask(random, tokens, masks, SPECIAL_IDS[-1], ids)),
            "is_masked": np.isin(places, [place for _, pick in masks for place in pick]),
            "replaced": np.array(replaced, np.int64),
            "is_replaced": np.isin(places, [place for _, pick in swaps for place in pick]),
        }


class Baseline:
    """A subclass supplies the model and `backward`, which leaves one batch's gradients in it."""

    def __init__(
        self, work: Workload, model: torch.nn.Module, collator: Collator, **adamw: bool
    ) -> None:
        self.work, self.on_gpu, self.settings = work, work.device == "gpu", TrainConfig()
        self.device = torch.device("cuda" if self.on_gpu else "cpu")
        self.model = model.to(self.device).train()
        self.special = torch.tensor(SPECIAL_IDS, device=self.device)
        self.optimizer = torch.optim.AdamW(
            [
                {"params": [p for p in model.parameters() if p.ndim > 1]},
                {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0.0},
            ],
            lr=self.settings.learning_rate,
            betas=(self.settings.beta1, self.settings.beta2),
            eps=self.settings.epsilon,
            weight_decay=self.settings.weight_decay,
            **adamw,
        )
        rows = Corpus(work.corpus).rows("train")
        loader = torch.utils.data.DataLoader(
            rows,
            work.batch_size,
            sampler=torch.utils.data.RandomSampler(rows, num_samples=1000 * work.batch_size),
            collate_fn=collator,
            num_workers=2 if self.on_gpu else 0,
            pin_memory=self.on_gpu,
        )
        self.batches = iter(loader)

    def autocast(self) -> torch.autocast:
        enabled = self.work.dtype == "bfloat16"
        return torch.autocast(self.device.type, torch.bfloat16, enabled=enabled)

    def backward(self, batch: Batch) -> None:
        raise NotImplementedError

    def run(self, steps: int) -> int:
        """Trains, and returns the real tokens seen."""
        tokens = 0
        for _ in range(steps):
            batch = next(self.batches)
            tokens += int((batch["segments"] > 0).sum())
            self.backward({k: v.to(self.device, non_blocking=True) for k, v in batch.items()})
            norm = torch.nn.utils.clip_grad_norm_(
                self.model.parameters(), self.settings.max_gradient_norm
            )
            self.optimizer.step()
            self.optimizer.zero_grad()
        assert norm.isfinite()
        return tokens

    def peak_bytes(self) -> int | None:
        return torch.cuda.max_memory_allocated() if self.on_gpu else None
