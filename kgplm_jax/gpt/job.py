"""GPT's pre-training on a corpus, and its evaluation on tasks that it was not trained for."""

from typing import Any

from msgspec.structs import replace

from data_prep.common.errors import UserError
from data_prep.corpus import Corpus
from kgplm_jax import inputs
from kgplm_jax.classification import datasets, predictions
from kgplm_jax.classification.predictions import LabelledSet
from kgplm_jax.classification.settings import RELEASED_GPT
from kgplm_jax.classification.tasks import spec_of
from kgplm_jax.gpt.settings import GPTModelConfig, GPTPretrainSettings, ZeroShotSettings
from kgplm_jax.huggingface import configs
from kgplm_jax.huggingface.family import DECODER
from kgplm_jax.huggingface.pretrained import NEW_MODEL, Pretrained
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.job import CorpusJob, Job
from kgplm_jax.reporting import changes
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.workdir import migrations
from kgplm_jax.workdir.folder import Workdir


class GPTPretrainJob(CorpusJob):
    card_title = "Pre-training (GPT, Radford et al. 2018)"
    training_module = "kgplm_jax.gpt.training"

    @classmethod
    def of(cls, config: GPTPretrainSettings, workdir: Workdir) -> Job:
        if migrations.trained_on_whole_rows(workdir.stored_settings()):
            config = replace(config, data=replace(config.data, separate_documents=False))
        return cls(config)

    def __init__(self, config: GPTPretrainSettings) -> None:
        corpus, self.held_out = inputs.corpora(config)
        self.config, self.fingerprint = config, corpus.fingerprint
        self.data = TrainingSet.of_corpus(_language_model(config, corpus), corpus)
        if config.model.name:
            inputs.check_corpus(self.data.source, self.held_out)
        else:
            _check_held_out(corpus, self.held_out)

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.gpt.training import pretrain

        results = pretrain(self.config, workdir, self.data, self.held_out)
        worse = changes.risen_losses(workdir.read(workdir.before), results)
        cure = "Lower train.learning_rate or train.epochs, or train on more text."
        return Outcome(results, shown=changes.warning(worse, cure))

    @staticmethod
    def training_set(config: GPTPretrainSettings, tokens: float | None) -> TrainingSet:
        corpus = None if tokens else Corpus(config.data.path)
        return TrainingSet.of_corpus(_language_model(config, corpus), corpus, tokens)


class ZeroShotJob(Job):
    def __init__(self, config: ZeroShotSettings) -> None:
        path, spec = inputs.required(config, "data.path", "FILE"), spec_of(config.data)
        if spec.name not in ("sst2", "cola") and spec.kind != "multiple_choice":
            raise UserError(
                f"data.task is {spec.name}, which has no zero-shot form. Use sst2 for sentiment, "
                "cola for acceptability, or race, story_cloze or multiple_choice."
            )
        self.config, self.spec = config, spec
        self.sets = datasets.read_sets(path, spec, needs_labels=bool(config.data.label))
        self.source = inputs.model(config, DECODER)
        self.length = self.source.check_length(config.data.length, "data.length")
        self.fingerprint = datasets.fingerprint(*self.sets)

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.gpt.zero_shot import ZeroShot
        from kgplm_jax.huggingface import weights
        from kgplm_jax.inference import batching

        model, mesh = batching.on_all_devices(weights.load(self.source))
        solver = ZeroShot(model, self.source, self.length, mesh)
        labelled = [LabelledSet(each, solver.outputs(each.items, self.spec)) for each in self.sets]
        return predictions.outcome(labelled, self.spec)


def _language_model(config: GPTPretrainSettings, corpus: Corpus | None) -> Pretrained:
    """Returns the model in `model.name`, or a new one (with GPT's tokenizer if no `corpus`)."""
    if config.model.name:
        source = inputs.model(config, DECODER)
        if source.task_settings("classification"):
            raise UserError(f"model.name: {source.name} is fine-tuned. Name a language model.")
        return source
    if corpus:
        return _new_model(config.model, corpus.tokenizer(), corpus.length)
    released = Pretrained.find(RELEASED_GPT, DECODER)
    return _new_model(config.model, released.tokenizer, released.sizes.max_length)


def _check_held_out(corpus: Corpus, held_out: Corpus | None) -> None:
    if held_out and (
        held_out.tokenizer_fingerprint != corpus.tokenizer_fingerprint
        or held_out.length > corpus.length
    ):
        raise UserError(
            f"data.eval_path: build {held_out.path} with the --tokenizer and --length of data.path."
        )


def _new_model(model: GPTModelConfig, tokenizer: Any, length: int) -> Pretrained:
    """Returns the config and tokenizer of a new GPT, without weights, for `length` tokens."""
    from transformers import OpenAIGPTConfig

    width, depth = model.width or 768, model.depth or 12
    heads = model.heads or max(width // 64, 1)
    if width % heads:
        raise UserError(f"model.width is {width}: set model.heads to a divisor of that.")
    config = OpenAIGPTConfig(
        vocab_size=len(tokenizer), n_positions=length, n_embd=width, n_layer=depth, n_head=heads
    )
    return Pretrained(NEW_MODEL, configs.Config(**config.to_dict()), tokenizer)
