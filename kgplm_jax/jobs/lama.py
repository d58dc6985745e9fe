"""The LAMA probe: facts and a model in; scores, a table by relation, a chart and answers out."""

from pathlib import Path

from rich.console import Console

from data_prep.errors import UserError
from kgplm_jax.config import Lama
from kgplm_jax.evaluation.candidates import Candidates
from kgplm_jax.evaluation.facts import read_facts
from kgplm_jax.evaluation.report import read_relations
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.workdir import Results, Workdir


def run(config: Lama, workdir: Workdir) -> Results:
    if not config.data.path:
        raise UserError(
            "data.path is not set. Add --config.data.path=FACTS; "
            "python -m kgplm_jax.fetch lama downloads LAMA."
        )
    facts = read_facts(config.data.path)
    other = read_relations(Path(config.baseline)) if config.baseline else None
    source = Pretrained.find(config.model.name)
    candidates = Candidates.of(source, config.ranking)
    with workdir.claim(config, facts.fingerprint()):
        from kgplm_jax import charts, huggingface
        from kgplm_jax.evaluation import lama, uhn

        model = huggingface.load(source)
        if config.data.uhn:
            uhn.complete(facts)
        probe = lama.Probe(facts, source, candidates)
        report = probe.report(probe.answers(model, "Probing"))
        report.save(workdir)
        runs = {report.model: report.relations}
        if other:
            runs[f"{other[0].model} ({config.baseline})"] = other
        charts.by_relation(runs).savefig(workdir.path / "relations.png")
    Console().print(report.by_relation(), "", report)
    print(f"\nThe chart, the table by relation and every prediction are in {workdir.home}")
    return report.results
