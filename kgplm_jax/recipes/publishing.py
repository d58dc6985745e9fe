"""What a training run leaves: the export, its model card, a picture of the curves, the results."""

from typing import Any

from kgplm_jax import charts, hosts, huggingface, model_card
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.workdir import Results, Workdir, write_json


def export(model: Any, source: Pretrained, workdir: Workdir, discriminator: bool = False) -> None:
    """Every process must call this."""
    whole = hosts.collect(model)
    with hosts.together():
        if hosts.leads():
            huggingface.export(whole, source, workdir.export, discriminator)
            workdir.sync()


def finish(workdir: Workdir, results: Results) -> Results:
    """results.json comes last, so it marks a finished run."""
    with hosts.together():
        if hosts.leads():
            model_card.write(workdir, results)
            if lines := workdir.logged():
                charts.curves(lines).savefig(workdir.path / "curves.png")
            workdir.sync()
            write_json(workdir.results, results)
            workdir.sync()
    return results
