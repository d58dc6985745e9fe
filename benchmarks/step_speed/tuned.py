"""The fastest PyTorch version that we could write.

Fused QKV, the last block and the head at the masks only, a padded vocabulary, fused AdamW, no wait
for the device within a step, and on a GPU `torch.compile` and FlashAttention over the pieces of the
packed rows.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.step_speed.baseline import Baseline, Batch, Collator
from benchmarks.step_speed.workload import SPECIAL_IDS, Workload
from data_prep.corpus import Row
from kgplm_jax.models.architecture import Architecture
from tests.reference.corruption import budget


class Block(nn.Module):
    def __init__(self, sizes: Architecture) -> None:
        super().__init__()
        self.sizes = sizes
        self.qkv = nn.Linear(sizes.width, 3 * sizes.width)
        self.attention_out = nn.Linear(sizes.width, sizes.width)
        self.mlp_in = nn.Linear(sizes.width, sizes.inner_width)
        self.mlp_out = nn.Linear(sizes.inner_width, sizes.width)
        self.attention_norm, self.mlp_norm = nn.LayerNorm(sizes.width), nn.LayerNorm(sizes.width)

    def forward(self, x: Tensor, pieces: Tensor, picks: Tensor | None) -> Tensor:
        """`pieces` are the pieces' bounds in the flattened batch on a GPU, and else a mask."""
        batch, length, _ = x.shape
        qkv = self.qkv(x).view(batch, length, 3, self.sizes.heads, -1)
        rate = self.sizes.attention_dropout
        if x.is_cuda:
            # The kernel behind SDPA. Through SDPA, packing needs a mask, which rules it out.
            mixed = torch.ops.aten._flash_attention_forward(
                *qkv.flatten(0, 1).unbind(1), pieces, pieces, length, length, rate, False, False
            )[0]
        else:
            heads = qkv.permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(*heads, pieces, rate).transpose(1, 2)
        mixed = mixed.reshape(x.shape)
        if picks is not None:
            x, mixed = x.flatten(0, 1)[picks], mixed.flatten(0, 1)[picks]
        update = functional.dropout(self.attention_out(mixed), self.sizes.dropout)
        x = self.attention_norm(x + update).to(x.dtype)
        update = self.mlp_out(functional.gelu(self.mlp_in(x)))
        return self.mlp_norm(x + functional.dropout(update, self.sizes.dropout)).to(x.dtype)


class Model(nn.Module):
    def __init__(self, work: Workload) -> None:
        super().__init__()
        sizes, width = work.sizes, work.sizes.width
        self.rate, self.dtype = sizes.dropout, getattr(torch, work.dtype)
        padded = sizes.vocabulary + -sizes.vocabulary % 64
        self.words, self.positions = (
            nn.Embedding(padded, width),
            nn.Embedding(sizes.positions, width),
        )
        self.token_type, self.norm = nn.Parameter(torch.zeros(1, width)), nn.LayerNorm(width)
        self.blocks = nn.ModuleList(Block(sizes) for _ in range(sizes.depth))
        self.lm_head = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width))
        self.bias = nn.Parameter(torch.where(torch.arange(padded) < sizes.vocabulary, 0.0, -1e4))
        self.discriminator = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, 1))
        self.register_buffer("special", torch.isin(torch.arange(padded), torch.tensor(SPECIAL_IDS)))
        for weight in self.parameters():
            if weight.ndim > 1:
                nn.init.normal_(weight, std=0.02)
        if work.device == "gpu":
            # Block by block, compilation takes seconds where the whole model takes minutes.
            for block in self.blocks:
                block.compile()
            for name in ("embed", "generator_loss", "discriminator_loss"):
                setattr(self, name, torch.compile(getattr(self, name)))

    def embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        x = self.norm(self.words(tokens) + self.positions(positions) + self.token_type)
        return functional.dropout(x, self.rate).to(self.dtype)

    def forward(
        self, tokens: Tensor, positions: Tensor, pieces: Tensor, picks: Tensor | None = None
    ) -> Tensor:
        x = self.embed(tokens, positions)
        for block in self.blocks:
            x = block(x, pieces, picks if block is self.blocks[-1] else None)
        return x

    def generator_loss(
        self, hidden: Tensor, targets: Tensor, sampling: bool
    ) -> tuple[Tensor, Tensor]:
        logits = functional.linear(self.lm_head(hidden), self.words.weight, self.bias).float()
        samples = targets
        if sampling:
            gumbel = -torch.log(-torch.log(torch.rand_like(logits)))
            samples = (logits.detach() + gumbel).masked_fill(self.special, -torch.inf).argmax(-1)
        return functional.cross_entropy(logits, targets), samples

    def discriminator_loss(self, hidden: Tensor, changed: Tensor, ordinary: Tensor) -> Tensor:
        logits = self.discriminator(hidden)[..., 0].float()
        losses = functional.binary_cross_entropy_with_logits(
            logits, changed.float(), reduction="none"
        )
        return (losses * ordinary).sum() / ordinary.sum()


class StaticCollator(Collator):
    """Adds what would otherwise make the host wait for the device, in shapes that never change."""

    def __call__(self, rows: list[Row]) -> Batch:
        batch = super().__call__(rows)
        size, length = batch["tokens"].shape
        # Unused picks fall on the first <s>, and have no target.
        masked = batch["is_masked"].flatten().nonzero()[:, 0]
        picks = functional.pad(
            masked, (0, size * budget(self.objective.mask_ratio, length) - len(masked))
        )
        starts = np.flatnonzero(batch["positions"].flatten() == 2)
        return batch | {
            "picks": picks,
            "targets": batch["tokens"].flatten()[picks].where(picks > 0, -100),
            "bounds": torch.tensor([*starts, size * length], dtype=torch.int32),
        }


class Contestant(Baseline):
    def __init__(self, work: Workload) -> None:
        super().__init__(work, Model(work), StaticCollator(work), fused=True)

    def backward(self, batch: Batch) -> None:
        model, tokens, segments = self.model, batch["tokens"], batch["segments"]
        sampling = self.work.objective.scheme == "pipeline"
        if self.on_gpu:
            pieces = batch["bounds"]
            torch._dynamo.mark_dynamic(pieces, 0)
        else:
            pieces = segments[:, None, :, None] == segments[:, None, None, :]
        with self.autocast():
            hidden = model(batch["masked"], batch["positions"], pieces, batch["picks"])
            loss, samples = model.generator_loss(hidden, batch["targets"], sampling)
        loss.backward()
        seen = tokens.flatten().scatter(0, batch["picks"], samples).view_as(tokens)
        seen = batch["replaced"].where(batch["is_replaced"], seen.where(batch["is_masked"], tokens))
        with self.autocast():
            hidden = model(seen, batch["positions"], pieces)
            loss = model.discriminator_loss(hidden, seen != tokens, batch["ordinary"])
        (self.work.objective.discriminator_weight * loss).backward()
