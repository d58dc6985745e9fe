"""GPT's generative pre-training on a corpus."""

from data_prep.corpus import Corpus
from kgplm_jax.distributed import hosts
from kgplm_jax.gpt.loss import CausalLMTask
from kgplm_jax.gpt.settings import GPTPretrainSettings
from kgplm_jax.huggingface import weights
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.models.heads import GPT, drawn
from kgplm_jax.training import batches
from kgplm_jax.training.device import BatchShape
from kgplm_jax.training.loop import validation
from kgplm_jax.training.setup import Devices, Setup, Workload, export
from kgplm_jax.workdir.folder import Results, Workdir


def workload(config: GPTPretrainSettings, data: TrainingSet, devices: Devices) -> Workload:
    shape = BatchShape(config.train.batch_size, int(data.lengths[0]), passes=1, predicted=1)
    setup = Setup.of(config, data, shape, devices)
    row = batches.empty_corpus_row(shape.length)
    return Workload(setup, CausalLMTask(), GPT, row)


def pretrain(
    config: GPTPretrainSettings, workdir: Workdir, data: TrainingSet, held_out: Corpus | None
) -> Results:
    assert data.corpus is not None
    work = workload(config, data, Devices.current(config))
    work.announce()
    with hosts.together():
        rows, unseen = data.corpus.rows("train"), batches.validation_rows(data.corpus, held_out)
    evaluations = [validation(work.trainer, unseen, config.train)] if len(unseen) else []

    def load_model() -> GPT:
        sizes, compute = work.setup.sizes, work.setup.compute
        if config.model.name:
            return weights.load(data.source, compute, sizes, kind=GPT)
        return drawn(lambda rngs: GPT(sizes, compute, rngs), config.seed)

    model, results = work.train(load_model, rows, evaluations, workdir, measure_start=True)
    export(model, data.source, workdir)
    return results
