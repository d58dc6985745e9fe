"""Continued pre-training: a corpus and a model in, an export out."""

from kgplm_jax import hosts
from kgplm_jax.config import Pretrain
from kgplm_jax.evaluation.facts import read_facts
from kgplm_jax.jobs import corpora
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.workdir import Results, Workdir


def run(config: Pretrain, workdir: Workdir) -> Results:
    corpus, held_out = corpora.open_both(config.data)
    facts = read_facts(config.probe.path) if config.probe.path else None
    source = Pretrained.find(config.model.name)
    corpora.check_fit(source, corpus, held_out)
    hosts.join(config.mesh)
    with workdir.claim(config, corpus.fingerprint):
        corpora.refuse_to_start_over(workdir)
        from kgplm_jax.recipes import kgplm

        results = kgplm.pretrain(config, workdir, source, corpus, held_out, facts)
    if hosts.leads():
        workdir.say_where_the_model_is()
    return results
