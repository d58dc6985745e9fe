"""The compiled step: against PyTorch, and the same however the batch is split."""

import dataclasses
import functools

import jax
import numpy as np
import optax
import pytest
import torch
import transformers

from data_prep.corpus import Corpus
from kgplm_jax import config
from kgplm_jax.distributed import sharding
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models import flatten
from kgplm_jax.models.transformer import Compute
from kgplm_jax.pretraining import kgplm
from kgplm_jax.pretraining.corruption import Lookups, Vocabulary
from kgplm_jax.pretraining.settings import ObjectiveConfig
from kgplm_jax.training import batches, metrics, optimizer
from kgplm_jax.training.step import Step
from kgplm_jax.training.trainer import Trainer
from tests.reference.models import kgplm_loss

TRAIN = config.TrainConfig(learning_rate=1e-3)
ROWS = 6  # does not divide over four devices


@pytest.fixture(scope="module")
def source(tiny_model):
    return Pretrained.find(str(tiny_model))


@pytest.fixture(scope="module")
def lookups(source, sample_corpus):
    vocabulary = Vocabulary.of(
        source.sizes.vocabulary, source.special_ids, source.tokenizer.mask_token_id
    )
    return Lookups(vocabulary, Corpus(sample_corpus).table())


@pytest.fixture(scope="module")
def batch(sample_corpus):
    return next(batches.shuffled(Corpus(sample_corpus).rows("train"), ROWS, 0, range(1)))


@pytest.fixture(scope="module")
def trainer_for(lookups):
    @functools.cache
    def make(devices=1, fsdp=1, microbatches=1):
        mesh = sharding.make_mesh(fsdp, jax.devices()[:devices])
        step = Step(kgplm.KgPLMTask(ObjectiveConfig()), optimizer.adamw(TRAIN), mesh, microbatches)
        return Trainer(step, lookups, optimizer.Schedule.of(TRAIN, steps=3))

    return make


def three_steps(trainer, model, batch, seed=0):
    """Each step's values, the first gradient (as Adam's first moment holds it), the last state."""
    state, values, gradient = trainer.start(model, seed), [], None
    for _ in range(3):
        state, report = trainer.train(state, trainer.place(batch))
        values.append(metrics.summarize(report.metrics, trainer.task.loss_weights))
        values[-1]["gradient_norm"] = float(report.gradient_norm)
        gradient = gradient or flatten.to_dict(
            jax.tree.map(np.array, optax.tree.get(state.optimizer, "mu"))
        )
    return values, gradient, state


@dataclasses.dataclass(frozen=True)
class FixedCorruption(kgplm.KgPLMTask):
    """Corrupts by keys that the test knows, and turns dropout off."""

    def prepare(self, rows, keys, lookups):
        return super().prepare(rows, jax.random.split(jax.random.key(0), ROWS), lookups)

    def measure(self, model, examples, lookups, seeds):
        return super().measure(model, examples, lookups, None)


@pytest.mark.parametrize("scheme", ["two_tower", "pipeline"])
def test_loss_and_every_gradient_agree_with_pytorch(source, lookups, batch, scheme):
    task, model = (
        FixedCorruption(ObjectiveConfig(scheme=scheme)),
        weights.load(source),
    )
    # This "optimizer" keeps the gradient as its state.
    step = Step(task, optax.trace(0.0), sharding.make_mesh(1, jax.devices()[:1]))
    trainer = Trainer(step, lookups, optimizer.Schedule.of(TRAIN, 1))
    with jax.default_matmul_precision("highest"):
        state, report = trainer.train(trainer.start(model, 0), trainer.place(batch))

        @jax.jit
        def corruption(model, batch, lookups):
            examples, _ = task.prepare(batch, None, lookups)
            positions = kgplm.picks(examples.masked, 0.15)
            hidden = model.encoder(examples.masked.tokens, batch.segments, at=positions)
            return (
                examples.masked,
                examples.replaced,
                kgplm.with_samples(examples, model.predict(hidden), positions, lookups.vocabulary),
            )

        masked, replaced, sampled = jax.device_get(corruption(model, batch, lookups))
    assert (sampled != batch.tokens).any()
    assert (sampled == batch.tokens)[~masked.selection.tokens].all()
    seen = np.where(
        replaced.selection.tokens,
        replaced.tokens,
        sampled if scheme == "pipeline" else batch.tokens,
    )

    theirs = transformers.RobertaForMaskedLM.from_pretrained(source.name)
    head = {
        name: torch.tensor(array, requires_grad=True)
        for name, array in weights.to_theirs(model, source.family).items()
        if name.startswith("discriminator")
    }
    tokens, segments, masked_tokens, seen, special_ids = (
        torch.tensor(array).long()
        for array in (batch.tokens, batch.segments, masked.tokens, seen, source.special_ids)
    )
    is_masked = torch.tensor(masked.selection.tokens)
    generator, discriminator = kgplm_loss(
        theirs, head, tokens, segments, masked_tokens, is_masked, seen, special_ids
    )
    (loss := generator + 25 * discriminator).backward()

    values = metrics.summarize(report.metrics, task.loss_weights)
    assert values["generator_loss"] == pytest.approx(generator.item(), rel=1e-5)
    assert values["discriminator_loss"] == pytest.approx(discriminator.item(), rel=1e-5)
    assert values["loss"] == pytest.approx(loss.item(), rel=1e-5)
    gradients = weights.to_theirs(state.optimizer.trace, source.family)
    expected = dict(theirs.named_parameters()) | head
    assert gradients.keys() == expected.keys()
    for name, weight in expected.items():
        scale = weight.grad.abs().max().item()
        np.testing.assert_allclose(
            gradients[name], weight.grad, atol=1e-4 * scale + 1e-7, err_msg=name
        )


def test_updates_agree_with_pytorchs_adamw():
    rng, settings = (
        np.random.default_rng(0),
        config.TrainConfig(learning_rate=0.1, warmup_share=0.25),
    )
    weights = {"matrix": rng.normal(size=(3, 2)), "bias": rng.normal(size=2)}
    theirs = {name: torch.tensor(array) for name, array in weights.items()}
    groups = [{"params": [theirs["matrix"]]}, {"params": [theirs["bias"]], "weight_decay": 0}]
    reference = torch.optim.AdamW(groups, betas=(0.9, 0.98), eps=1e-6, weight_decay=0.01)
    adamw = optimizer.adamw(settings)
    state = adamw.init(weights)
    for done, share in enumerate([1 / 2, 1, *(n / 7 for n in range(6, 0, -1))]):
        gradients = {name: 0.5 * rng.normal(size=array.shape) for name, array in weights.items()}
        updates, state = adamw.update(gradients, state, weights)
        weights = optax.tree.add_scale(
            jax.device_put(weights), optimizer.Schedule.of(settings, 8).rate(done), updates
        )
        for group, (name, weight) in zip(reference.param_groups, theirs.items(), strict=True):
            group["lr"], weight.grad = 0.1 * share, torch.tensor(gradients[name])
        torch.nn.utils.clip_grad_norm_(theirs.values(), 1.0)
        reference.step()
    for name, weight in theirs.items():
        np.testing.assert_allclose(weights[name], weight, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("devices", "fsdp", "microbatches", "remat"),
    [(4, 1, 1, False), (4, 2, 2, False), (1, 1, 4, True)],
)
def test_mesh_filler_and_accumulation_change_nothing(
    source, trainer_for, batch, devices, fsdp, microbatches, remat
):
    """Dropout is on."""
    expected, expected_gradient, _ = three_steps(trainer_for(), weights.load(source), batch)
    trainer = trainer_for(devices, fsdp, microbatches)
    assert len(trainer.place(batch).tokens) > ROWS
    values, gradient, _ = three_steps(trainer, weights.load(source, Compute(remat=remat)), batch)
    for ours, theirs in zip(values, expected, strict=True):
        for name in ("generator_loss", "discriminator_loss", "gradient_norm"):
            assert ours[name] == pytest.approx(theirs[name], rel=1e-4)
    for name, array in expected_gradient.items():
        np.testing.assert_allclose(
            gradient[name], array, atol=1e-4 * np.abs(array).max(), err_msg=name
        )


@pytest.mark.slow
def test_fsdp_splits_the_state_and_the_step_compiles_once_and_donates(source, trainer_for, batch):
    trainer = trainer_for(4, 4)
    *_, old = three_steps(trainer, weights.load(source), batch)
    placed = trainer.place(batch)
    with jax.transfer_guard("disallow"):
        state, _ = trainer.train(old, placed)
    assert len(trainer._programs) == 1
    assert all(array.is_deleted() for array in jax.tree.leaves(old.model))
    for arrays in map(jax.tree.leaves, (state.model, state.optimizer)):
        for device in range(4):
            own = sum(array.addressable_shards[device].data.nbytes for array in arrays)
            assert own / sum(array.nbytes for array in arrays) == pytest.approx(0.25, abs=0.03)


def test_the_table_is_an_argument_and_nothing_calls_the_host(source, trainer_for, batch):
    trainer = trainer_for()
    big = trainer.lookups.table._replace(pieces=np.arange(1_000_000, dtype=np.int32))
    trainer = Trainer(trainer.step, trainer.lookups._replace(table=big), trainer.schedule)
    row = jax.tree.map(lambda array: array[0], batch)
    program = trainer.lower(weights.load(source), row, ROWS).as_text()
    signature = next(line for line in program.splitlines() if "@main(" in line)
    assert "tensor<1000000xi32>" in signature
    assert "callback" not in program


@pytest.mark.slow
def test_draws_are_new_at_each_step_and_seed_and_else_repeat(source, trainer_for, batch):
    trainer, model = trainer_for(), weights.load(source)

    def losses(seed, step):
        state = trainer.start(model, seed)
        _, report = trainer.train(state._replace(step=state.step + step), trainer.place(batch))
        # How many masks fell on spans depends on the corruption alone.
        return float(report.metrics["generator_span_accuracy"].weight), float(
            report.metrics["generator_loss"].total
        )

    assert losses(0, 0) == losses(0, 0)
    assert len({losses(0, step)[0] for step in range(6)}) > 1
    assert len({losses(seed, 0)[0] for seed in range(6)}) > 1


@pytest.mark.parametrize("segment", [0, 1], ids=["all padding", "special tokens only"])
def test_rows_with_nothing_to_mask_give_a_finite_loss(source, trainer_for, batch, segment):
    empty = jax.tree.map(np.zeros_like, batch)._replace(
        segments=np.full_like(batch.segments, segment)
    )
    values, _, state = three_steps(trainer_for(), weights.load(source), empty)
    assert [(each["loss"], each["gradient_norm"]) for each in values] == [(0, 0)] * 3
    assert all(np.isfinite(array).all() for array in jax.tree.leaves(state.model))
