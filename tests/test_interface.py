"""What was released keeps working, and the manual names it."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import kgplm_jax
from kgplm_jax import presets
from tests import interface

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def test_every_released_name_argument_flag_and_key_is_still_there():
    released = set((ROOT / "tests/released.txt").read_text().splitlines())
    assert len(released) > 500
    assert released - set(interface.lines()) == set()


def test_the_manual_names_each_preset_and_function_and_only_real_keys():
    manual = "\n".join(page.read_text() for page in PAGES)
    for name in [*presets.shipped(), *kgplm_jax.__all__]:
        assert re.search(rf"`{name}\b", manual), name
    keys = {key for name in presets.shipped() for key, *_ in presets.describe(presets.load(name))}
    sections = "|".join({key.partition(".")[0] for key in keys if "." in key})
    named = re.findall(rf"(?:--config\.|`)((?:{sections})\.[a-z_0-9]+)[`=]", manual)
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
