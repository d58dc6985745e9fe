"""KgPLM and its baselines: puts a corpus, a model and an objective together, and trains."""

from typing import Any, NamedTuple

from flax import nnx

from data_prep.corpus import Corpus
from data_prep.replacements import Table
from kgplm_jax import device, hosts, huggingface
from kgplm_jax.config import Pretrain
from kgplm_jax.corruption import Lookups, Vocabulary
from kgplm_jax.data import batches
from kgplm_jax.evaluation import lama
from kgplm_jax.evaluation.facts import Facts
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.recipes import publishing
from kgplm_jax.recipes.layout import Devices, Layout
from kgplm_jax.step import Stepper
from kgplm_jax.tasks.kgplm import KgPLMTask
from kgplm_jax.tasks.wklm import WKLM, WKLMTask
from kgplm_jax.train import Evaluation, train, validation
from kgplm_jax.workdir import Results, Workdir


class Setup(NamedTuple):
    """What the settings come to, for so many rows of one length. It holds no weights."""

    layout: Layout
    task: KgPLMTask | WKLMTask
    vocabulary: Vocabulary
    rows: int

    @classmethod
    def of(
        cls, config: Pretrain, source: Pretrained, rows: int, length: int, devices: Devices
    ) -> "Setup":
        objective, mask = config.objective, source.tokenizer.mask_token_id
        task = WKLMTask(objective) if objective.scheme == "wklm" else KgPLMTask(objective)
        passes = 1 if objective.scheme == "wklm" else len(task.loss_weights)
        load = device.Load(config.train.batch_size, length, passes, objective.mask_ratio)
        load = load._replace(chained=objective.scheme == "pipeline")
        vocabulary = Vocabulary.of(source.sizes.vocabulary, source.special_ids, mask)
        return cls(Layout.of(config, source, load, devices), task, vocabulary, rows)

    def with_heads(self, model: KgPLM) -> Any:
        """The model that the task trains."""
        wklm = isinstance(self.task, WKLMTask)
        return WKLM(model, nnx.Rngs(self.layout.config.seed)) if wklm else model

    def stepper(self, table: Table) -> Stepper:
        """A corpus's spans point into its own table."""
        return self.layout.stepper(self.task, self.rows, Lookups(self.vocabulary, table))


def pretrain(
    config: Pretrain,
    workdir: Workdir,
    source: Pretrained,
    corpus: Corpus,
    held_out: Corpus | None,
    facts: Facts | None,
) -> Results:
    with hosts.together():
        rows, unseen = corpus.rows("train"), batches.unseen(corpus, held_out)
        setup = Setup.of(config, source, len(rows), corpus.length, Devices.at_hand(config))
        layout = setup.layout
        model = huggingface.load(source, layout.compute, layout.sizes, config.seed)
        stepper = setup.stepper(corpus.table())
        validator = setup.stepper(held_out.table()) if held_out else stepper

    evaluations = [validation(validator, unseen, config.train)] if len(unseen) else []
    if facts:
        probe = lama.Probe(facts, source)
        evaluations.append(
            Evaluation(lambda model, _: probe.scores(hosts.collect(model)), config.probe.every)
        )

    state = layout.start(stepper, setup.with_heads(model))
    del model  # the host's copy
    state, results = train(stepper, state, rows, evaluations, config.train, workdir)

    # A head that did not train with the encoder no longer fits it.
    has_head = isinstance(setup.task, KgPLMTask) and "discriminator_loss" in setup.task.loss_weights
    publishing.export(state.model, source, workdir, discriminator=has_head)
    # An earlier end of this same run may have scored other sets.
    return publishing.finish(workdir, (workdir.read(workdir.results) or {}) | results)
