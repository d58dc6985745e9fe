"""The retention keys: the loss and the update against a plain PyTorch version."""

import copy

import jax
import numpy as np
import pytest
import torch
import transformers
from torch.nn import functional

from data_prep.corpus import Corpus
from kgplm_jax import presets
from kgplm_jax.distributed import sharding
from kgplm_jax.huggingface import weights
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.models import flatten
from kgplm_jax.pretraining import training
from kgplm_jax.pretraining.retention import built_in, general_text, recipe
from kgplm_jax.training import batches, metrics
from kgplm_jax.training.device import DeviceInfo
from kgplm_jax.training.setup import Devices
from kgplm_jax.training.step import _row_keys
from tests.reference.models import pieces

DIRECTIONS, RATE, REPLAY, MIX = 6, 1e-2, 2.0, 0.6
SENTENCES = built_in.sentences(built_in.REPLAYED_TEXT)[:30]


def logits_at_masks(model, tokens, segments, is_masked):
    tokens, segments, is_masked = (torch.tensor(np.array(x)) for x in (tokens, segments, is_masked))
    return torch.cat(
        [
            model(tokens[row, piece][None].long()).logits[0, is_masked[row, piece]]
            for row, piece in pieces(segments)
        ]
    )


def damping_matrices(model, layers, tokens, segments):
    """A full eigendecomposition of each layer's inputs, read one sentence at a time."""
    inputs = {layer: [] for layer in layers}
    hooks = [
        x.register_forward_pre_hook(lambda x, seen: inputs[x].append(seen[0][0])) for x in layers
    ]
    with torch.no_grad():
        logits_at_masks(model, tokens, segments, segments < 0)
    matrices = {}
    for hook, (layer, rows) in zip(hooks, inputs.items(), strict=True):
        hook.remove()
        values, vectors = torch.linalg.eigh(torch.cat(rows).double().T @ torch.cat(rows).double())
        scales = (values[-DIRECTIONS] / values).sqrt().nan_to_num(1).clamp(max=1)
        matrices[layer] = ((vectors * scales) @ vectors.T).float()
    return matrices


@pytest.mark.slow
def test_the_losses_and_three_updates_agree_with_pytorch(tiny_source, tiny_weights, sample_corpus):
    settings = {"model.dtype": "float32", "train.steps": 3, "train.learning_rate": RATE}
    settings |= {"retention.protected_directions": DIRECTIONS, "retention.mix": MIX}
    settings |= {"retention.replay_weight": REPLAY, "train.batch_size": 3, "train.epsilon": 1e-5}
    config, corpus = presets.load("teach", settings).for_rows(1, 128, 2), Corpus(sample_corpus)
    devices = Devices(sharding.make_mesh(1, jax.devices()[:1]), DeviceInfo.current())
    data = TrainingSet.of_corpus(tiny_source, corpus)
    plain = training.of_objective(config, data, devices)
    start = weights.load(tiny_source, plain.setup.compute, plain.setup.sizes)
    texts = general_text.weighted(SENTENCES, tiny_source)
    work = recipe.apply(plain, config.retention, tiny_source, start, texts)
    work = recipe.with_directions(work, config.retention, tiny_source, start, texts)
    trainer, prepare = work.trainer, jax.jit(work.task.prepare)
    state = trainer.start(start, 0)
    moments = [name for name in flatten.to_dict(state.optimizer) if ".nu." in name]
    assert not [name for name in moments if "encoder" in name and "mlp_" not in name]

    first = transformers.RobertaForMaskedLM.from_pretrained(tiny_source.name).requires_grad_(False)
    theirs = copy.deepcopy(first)
    blocks = theirs.roberta.encoder.layer
    layers = [part.dense for block in blocks for part in (block.intermediate, block.output)]
    sample = general_text.masked_sample(texts, tiny_source.tokenizer.mask_token_id, 128)
    damping = damping_matrices(theirs, layers, *sample)
    trained = [layer.weight.requires_grad_() for layer in layers]
    adam = torch.optim.Adam(trained, betas=(config.train.beta1, config.train.beta2), eps=1e-5)

    for step, batch in enumerate(batches.shuffled(corpus.rows("train"), 3, 0, range(3))):
        key = jax.random.split(jax.random.fold_in(jax.random.key(0), step))[0]
        (corrupted, replayed), _ = prepare(batch, _row_keys(key, batch), work.lookups)
        examples, replayed = jax.device_get((corrupted.masked, replayed))
        state, output = trainer.train(state, trainer.place(batch))
        ours = metrics.summarize(output.metrics, work.task.loss_weights)

        is_masked = examples.tokens == tiny_source.tokenizer.mask_token_id
        assert is_masked.any() and (batch.span_ids[is_masked] >= 0).all()
        logits = logits_at_masks(theirs, examples.tokens, batch.segments, is_masked)
        loss = functional.cross_entropy(logits, torch.tensor(batch.tokens[is_masked]).long())
        replay = (
            replayed.tokens,
            replayed.segments,
            replayed.tokens == tiny_source.tokenizer.mask_token_id,
        )
        now, then = (logits_at_masks(model, *replay).log_softmax(-1) for model in (theirs, first))
        divergence = functional.kl_div(now, then, reduction="batchmean", log_target=True)
        assert ours["generator_loss"] == pytest.approx(loss.item(), rel=1e-4)
        assert ours["replay_loss"] == pytest.approx(divergence.item(), rel=1e-2, abs=1e-6)

        adam.zero_grad()
        (loss + REPLAY * divergence).backward()
        with torch.no_grad():
            old = [weight.clone() for weight in trained]
            for layer in layers:
                layer.weight.grad @= damping[layer]
            torch.nn.utils.clip_grad_norm_(trained, 1.0)
            adam.param_groups[0]["lr"] = RATE * (1 - step / 3)
            adam.step()
            for layer, before in zip(layers, old, strict=True):
                layer.weight.copy_(before + (layer.weight - before) @ damping[layer])
    assert divergence > 1e-4

    export = weights.to_theirs(
        recipe.mixer(start, config.retention)(state.model), tiny_source.family
    )
    for (name, now), then in zip(theirs.named_parameters(), first.parameters(), strict=True):
        expected = MIX * (now - then).detach().numpy()
        error = export[name] - then.numpy() - expected
        assert np.linalg.norm(error) <= 5e-3 * np.linalg.norm(expected), name


def test_the_users_text_is_replayed_but_not_what_measures_forgetting(tiny_model, tmp_path):
    import kgplm_jax

    measured = built_in.sentences(built_in.HELD_OUT_TEXT)[0]
    texts = ["They ran over a hill. It rained.", measured]
    corpus = kgplm_jax.build_corpus(
        texts, tmp_path, tokenizer=tiny_model, length=128, validation_share=0
    )
    config = presets.load("teach", {"data.general_path": str(corpus)})
    assert general_text.read(config) == ["They ran over a hill.", "It rained."]
