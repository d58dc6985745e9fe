"""KgPLM as one would first write it: `transformers`' masked LM, with a head added."""

import torch
import transformers
from torch import nn

from benchmarks.step_speed.baseline import Baseline, Batch, Collator
from benchmarks.step_speed.workload import Workload, stock_config


class Contestant(Baseline):
    def __init__(self, work: Workload) -> None:
        sizes = work.sizes
        model = transformers.AutoModelForMaskedLM.from_config(stock_config(work.model, sizes.depth))
        model.discriminator = nn.Sequential(
            nn.Linear(sizes.width, sizes.width), nn.GELU(), nn.Linear(sizes.width, 1)
        )
        super().__init__(work, model, Collator(work))

    def visible(self, segments: torch.Tensor) -> torch.Tensor | dict[str, torch.Tensor]:
        """The attention mask of packed rows. ModernBERT takes one for each kind of layer."""
        same = segments[:, None, :, None] == segments[:, None, None, :]
        if not self.work.sizes.local_blocks:
            return same
        window = self.work.sizes.window
        return {"full_attention": same, "sliding_attention": same.tril(window).triu(-window)}

    def backward(self, batch: Batch) -> None:
        segments, tokens, is_masked = batch["segments"], batch["tokens"], batch["is_masked"]
        packing = {"attention_mask": self.visible(segments), "position_ids": batch["positions"]}
        with self.autocast():
            output = self.model(batch["masked"], labels=tokens.where(is_masked, -100), **packing)
        seen = tokens.clone()
        if self.work.objective.scheme == "pipeline":
            logits = (
                output.logits.detach()[is_masked].float().index_fill(1, self.special, -torch.inf)
            )
            seen[is_masked] = torch.multinomial(logits.softmax(-1), 1)[:, 0]
        output.loss.backward()
        del output

        seen = batch["replaced"].where(batch["is_replaced"], seen)
        with self.autocast():
            hidden = self.model.base_model(seen, **packing).last_hidden_state
            logits = self.model.discriminator(hidden)[..., 0]
        loss = nn.functional.binary_cross_entropy_with_logits(
            logits.float()[batch["ordinary"]], (seen != tokens).float()[batch["ordinary"]]
        )
        (self.work.objective.discriminator_weight * loss).backward()
