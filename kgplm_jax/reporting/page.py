"""A run's report, as one self-contained web page. Users' text is escaped."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from data_prep.common.files import write_text
from data_prep.common.plain_text import printable
from kgplm_jax.workdir.folder import Workdir

FILE = "report.html"


def write(template: Path, path: Path, **values: Any) -> None:
    """`template` extends page.html.jinja."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = "{:,}".format
    write_text(path, environment.get_template(template.name).render(values))


def curves(lines: list[dict[str, float]], titles: Mapping[str, str]) -> dict[str, str]:
    """Returns in base64, by its title, a picture for each metric that was measured on the way."""
    from kgplm_jax.reporting import charts

    pictures = {}
    for metric, title in titles.items():
        own = [{k: x[k] for k in x if k.rpartition("/")[2] in ("step", metric)} for x in lines]
        if sum(len(line) > 1 for line in own) > 2:
            chart = charts.curves(own)
            chart.axes[0].set_title(title)
            pictures[title] = base64.b64encode(chart.png(dpi=200)).decode()
    return pictures


def describe(workdir: Workdir) -> str:
    return printable(f"The report is {workdir.home / FILE}")
