"""What the manual shows exists, and the manual shows all that is public."""

import ast
import inspect
import operator
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import kgplm_jax
from kgplm_jax import cli, presets

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def test_each_call_in_the_manual_has_those_arguments_and_defaults():
    calls = re.findall(r"(?m)^\| `([\w.]+)(\(.*?\))`", (ROOT / "docs/python.md").read_text())
    assert len(calls) > 12
    for name, arguments in calls:
        real = inspect.signature(operator.attrgetter(name)(kgplm_jax)).parameters
        shown = ast.parse(f"f{arguments.replace(', ...', '')}", mode="eval").body
        if not any(each.kind is each.VAR_POSITIONAL for each in real.values()):
            names = [each.id for each in shown.args]
            assert [each for each in real if each != "self"][: len(names)] == names, name
        for each in shown.keywords:
            assert real[each.arg].default == ast.literal_eval(each.value), (name, each.arg)


def test_each_flag_in_the_manuals_commands_exists(capsys):
    manual = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    for command in "corpus text", "corpus wikipedia", "corpus show", "fetch", "plan", "check":
        with pytest.raises(SystemExit):
            cli.main([*command.split(), "--help"])
        lines = " ".join(re.findall(rf"kgplm {command} [^`\n]*", manual))
        shown = set(re.findall(r"--(?!config\.)[a-z-]+", lines))
        assert lines and shown <= set(re.findall(r"--[a-z-]+", capsys.readouterr().out)), command


def test_the_manual_names_each_preset_and_function_and_only_real_keys():
    manual = "\n".join(page.read_text() for page in PAGES)
    for name in [*presets.shipped(), *kgplm_jax.__all__]:
        assert re.search(rf"`{name}\b", manual), name
    keys = {key for name in presets.shipped() for key, *_ in presets.describe(presets.load(name))}
    sections = "|".join({key.partition(".")[0] for key in keys if "." in key})
    named = re.findall(rf"(?:--config\.|--|`)((?:{sections})\.[a-z_0-9]+)[`=]", manual)
    files = ".md", ".zip", ".csv", ".tsv", ".safetensors"
    assert {key for key in named if not key.endswith(files)} <= keys


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert page.read_text().startswith("# ")
    for file, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_pinned_versions_are_of_the_declared_dependencies():
    pins = dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", (ROOT / "requirements.txt").read_text()))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"]):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier
    assert not {"torch", "tensorflow"} & pins.keys()


@pytest.mark.parametrize("flags", [[], ["--config=mrqa_single"]])
def test_help_loads_no_large_library(flags):
    command = [sys.executable, "-X", "importtime", "-m", "kgplm_jax.main", "--help", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "usage: " in done.stdout
    assert not re.search(r" (jax|transformers|pyarrow|matplotlib)\n", done.stderr)
