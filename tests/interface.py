"""The public interface, a line for each part. A release adds new lines to released.txt:

python -m tests.interface | sort -u - tests/released.txt -o tests/released.txt
"""

import contextlib
import importlib
import inspect
import io
import re

import kgplm_jax
from data_prep.corpus import Corpus, Row
from kgplm_jax import presets
from kgplm_jax.fact_check.checked import Checked
from kgplm_jax.probing.report import Report
from kgplm_jax.ranking.report import RankReport

COMMANDS = [
    "data_prep.__main__ wikipedia",
    "data_prep.__main__ text",
    "data_prep.__main__ show",
    "kgplm_jax.main",
    "kgplm_jax.fetch",
    "kgplm_jax.compare.__main__",
    "kgplm_jax.plan.__main__",
    "kgplm_jax.demo.__main__",
]
MEMBERS = {
    kgplm_jax.Model: "fill probe rank pararel check answer label",
    Corpus: "__init__ rows table",
    Report: "results relations predictions skipped by_relation",
    Checked: "suspicion suspects words repaired names probability_false verdict evidence",
    RankReport: "results relations predictions skipped",
    Row: " ".join(Row._fields),
}


def of_value(name, value):
    yield f"name {name}"
    if inspect.isfunction(value):
        parameters = inspect.signature(value).parameters.values()
        required = [each.name for each in parameters if each.default is each.empty]
        yield f"call {name}({', '.join(required)})"
        for place, each in enumerate(parameters):
            if each.default is not each.empty:
                where = "by name" if each.kind is each.KEYWORD_ONLY else f"at {place}"
                yield f"argument {name} {each.name}={each.default!r} {where}"


def lines():
    for name in kgplm_jax.__all__:
        yield from of_value(f"kgplm_jax.{name}", getattr(kgplm_jax, name))
    yield from of_value("presets.defaults", presets.defaults)
    for kind, names in MEMBERS.items():
        for name in names.split():
            if hasattr(kind, name) or name in kind.__annotations__:
                yield from of_value(f"{kind.__name__}.{name}", getattr(kind, name, None))
    for command in COMMANDS:
        module, *words = command.split()
        with contextlib.redirect_stdout(io.StringIO()) as shown, contextlib.suppress(SystemExit):
            importlib.import_module(module).main([*words, "--help"])
        for flag in set(re.findall(r"--[a-z][a-z-]+", shown.getvalue())):
            yield f"flag {command.replace('.__main__', '')} {flag}"
    yield from (f"job {job}" for job in presets.JOBS)
    for preset in presets.shipped():
        for key, value, _ in presets.describe(presets.load(preset)):
            yield f"key {preset} {key}={value}"


if __name__ == "__main__":
    print(*lines(), sep="\n")
