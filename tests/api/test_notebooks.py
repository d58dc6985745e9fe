import json
import shutil
from pathlib import Path

import nbclient
import nbformat
import pytest

import kgplm_jax
from kgplm_jax.fetch import DATA_SETS
from tests.ranking.data import save_bear

ROOT = Path(__file__).parents[2]


def execute(name, folder, monkeypatch, **settings):
    """Runs a notebook with some settings changed. Returns its HTML, and its number of pictures."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "1")
    notebook = nbformat.read(ROOT / "notebooks" / name, as_version=4)
    (cell,) = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    for key, value in settings.items():
        assert f"\n{key} = " in cell.source
        cell.source += f"\n{key} = {value!r}"
    nbclient.execute(notebook, cwd=str(folder), timeout=600)
    shown = [each.get("data", {}) for cell in notebook.cells for each in cell.get("outputs", ())]
    html = "".join(each.get("text/html", "") for each in shown)
    return html, sum("image/png" in each for each in shown)


@pytest.mark.slow
def test_the_probing_notebook(tiny_model, tiny_checker, save_facts, mirror, tmp_path, monkeypatch):
    folder, url = mirror
    save_facts({"TREx/P36": [("Norway", "Oslo"), ("Italy", "Rome"), ("Mongolia", "Ulaanbaatar")]})
    shutil.make_archive(folder / "data", "zip", tmp_path, "facts")
    models = {"MODEL": str(tiny_model), "OTHER_MODEL": str(tiny_checker)}
    save_bear(tmp_path / "release/BEAR-commit/BEAR")
    shutil.make_archive(folder / Path(DATA_SETS["bear"].files[0]).stem, "zip", tmp_path / "release")
    for name in DATA_SETS["pararel"].files:
        (folder / name).write_text('{"pattern": "[X] has [Y]."}\n{"pattern": "[Y] is in [X]."}\n')
    urls = dict.fromkeys(("LAMA_URL", "BEAR_URL", "PARAREL_URL"), url)
    sizes = {"BEAR_FACTS": 2, "PARAREL_FACTS": 2, "WITHHELD_FACTS": str(kgplm_jax.SAMPLE_FACTS)}
    options = {"tokenizer": tiny_model, "withhold": kgplm_jax.SAMPLE_FACTS}
    sizes["CORPUS"] = str(kgplm_jax.build_corpus(kgplm_jax.SAMPLE_TEXT, tmp_path / "c", **options))
    html, pictures = execute("probe.ipynb", tmp_path, monkeypatch, **urls | sizes | models)
    assert pictures == 2
    assert all(each in html for each in ("UHN-T-REx*", "KgPLM_T", "P36", "Nairobi"))
    assert all(each in html for each in ("BEAR", "Consistency", "capital of", "Stored: 0.0"))


@pytest.mark.slow
def test_the_teaching_notebook(tiny_model, tiny_reader, tmp_path, monkeypatch):
    small = {"MODEL": str(tiny_model), "READER": str(tiny_reader), "SETTINGS": {"train.steps": 2}}
    small["SETTINGS"] |= {"writer.name": ""}
    html, pictures = execute("teach.ipynb", tmp_path, monkeypatch, **small)
    assert pictures == 1
    assert all(each in html for each in ("K-Replace", "&lt;mask&gt;", "Before and after", "___"))
    assert json.loads((tmp_path / "runs/teach/results.json").read_text())["taught"]["facts"] == 72
    assert "Tollefsen" in (tmp_path / "runs/teach-next/statements.jsonl").read_text()
