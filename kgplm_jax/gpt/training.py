"""GPT's generative pre-training on a corpus."""

from typing import Any

from data_prep.corpus import Corpus, Row
from kgplm_jax.distributed import hosts
from kgplm_jax.gpt.settings import GPTPretrainSettings
from kgplm_jax.huggingface import weights
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.models.heads import CausalLM, drawn
from kgplm_jax.pretraining.next_token import NextTokenTask
from kgplm_jax.pretraining.settings import ObjectiveConfig
from kgplm_jax.training import batches
from kgplm_jax.training.device import BatchShape
from kgplm_jax.training.loop import validation
from kgplm_jax.training.setup import Devices, Setup, Workload, export
from kgplm_jax.workdir.folder import Results, Workdir


class WholeRowsTask(NextTokenTask):
    """Treats each row as one text, as the paper cuts its books."""

    def prepare(self, rows: Row, keys: Any, lookups: Any) -> tuple[Any, dict[str, Any]]:
        whole = rows._replace(segments=(rows.segments > 0).astype(rows.segments.dtype))
        return super().prepare(whole, keys, lookups)


def workload(config: GPTPretrainSettings, data: TrainingSet, devices: Devices) -> Workload:
    shape = BatchShape(config.train.batch_size, int(data.lengths[0]), passes=1, predicted=1)
    setup = Setup.of(config, data, shape, devices)
    row = batches.empty_corpus_row(shape.length)
    task = NextTokenTask if config.data.separate_documents else WholeRowsTask
    return Workload(setup, task(ObjectiveConfig()), CausalLM, row)


def pretrain(
    config: GPTPretrainSettings, workdir: Workdir, data: TrainingSet, held_out: Corpus | None
) -> Results:
    assert data.corpus is not None
    work = workload(config, data, Devices.current(config))
    work.announce()
    with hosts.together():
        rows, unseen = data.corpus.rows("train"), batches.validation_rows(data.corpus, held_out)
    evaluations = [validation(work.trainer, unseen, config.train)] if len(unseen) else []

    def load_model() -> CausalLM:
        sizes, compute = work.setup.sizes, work.setup.compute
        if config.model.name:
            return weights.load(data.source, compute, sizes)
        return drawn(lambda rngs: CausalLM(sizes, compute, rngs), config.seed)

    model, results = work.train(load_model, rows, evaluations, workdir, measure_start=True)
    export(model, data.source, workdir)
    return results
