"""An export's README.md: what the model is, its scores, its data and its settings."""

import contextlib
import json
import re
from pathlib import Path
from typing import Any

import yaml

from data_prep.common.files import write_text
from kgplm_jax.config import flatten
from kgplm_jax.huggingface import head_types
from kgplm_jax.reporting.markdown import code, escape, table
from kgplm_jax.workdir.folder import Results, Workdir

_MARK = "<!-- Written by kgplm-jax. Delete this line, and your changes are kept. -->"


def write(workdir: Workdir, results: Results, title: str, section: str, path: Path) -> None:
    """Writes the model card, unless the user has removed the marker line from an existing one."""
    export = workdir.home / workdir.export.name
    card = export / path.name
    if not export.exists() or (card.exists() and _MARK.encode() not in card.read_bytes()):
        return
    head = head_types.of_export(json.loads((export / "config.json").read_bytes()))
    settings = flatten(json.loads(workdir.config.read_bytes()))
    start = code(settings["model.name"]) if settings["model.name"] else "random weights"
    data = {key: value for key, value in settings.items() if key.startswith("data.") and value}
    rest = {
        k: v
        for k, v in settings.items()
        if not k.startswith(("data.", "mesh.", "format", "writer.url"))
    }
    before = workdir.read(workdir.before)
    columns = {"Before": before, "After": results} if before else {"Value": results}
    scores = [
        [code(name), escape(metric), *(_score(each, name, metric) for each in columns.values())]
        for name, values in results.items()
        for metric in values
    ]
    parts = [
        f"---\n{yaml.safe_dump(_for_the_hub(settings, head.pipeline_tag), sort_keys=False)}---",
        _MARK,
        f"# {title}",
        f"Trained with kgplm-jax from {start}. The licences of that model and of the data apply. "
        f"`transformers.{head.auto_class}` loads this folder.",
        section,
        "## Scores",
        table([["Set", "Metric", *columns], *scores]) if scores else "None.",
        "## Data",
        _keys_table(data),
        "## Settings",
        _keys_table(rest),
    ]
    path.parent.mkdir(exist_ok=True)
    write_text(path, "\n\n".join(filter(None, parts)) + "\n")


def _for_the_hub(settings: dict[str, Any], task: str) -> dict[str, Any]:
    """The hub takes only its own names as `base_model`. A folder's card may have one."""
    fields = {"library_name": "transformers", "pipeline_tag": task, "tags": ["kgplm-jax"]}
    name = settings["model.name"]
    folder = Path(name).expanduser()
    is_local = not name or folder.exists() or not re.fullmatch(r"[\w.-]+(/[\w.-]+)?", name)
    inherited = _front_matter(folder / "README.md") if name and is_local else {}
    if base := inherited.get("base_model") if is_local else name:
        fields |= {"base_model": base, "base_model_relation": "finetune"}
    language = settings.get("data.language") or inherited.get("language")
    return fields | ({"language": language} if language else {})


def _front_matter(card: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError, IndexError, yaml.YAMLError):
        if isinstance(fields := yaml.safe_load(card.read_text("utf-8").split("---\n")[1]), dict):
            return fields
    return {}


def _score(results: Results, name: str, metric: str) -> str:
    value = results.get(name, {}).get(metric)
    return "" if value is None else f"{round(value, 2):,}"


def _keys_table(values: dict[str, Any]) -> str:
    return table([["Key", "Value"], *([key, code(v)] for key, v in values.items() if v != "")])
