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
from kgplm_jax.reporting import stored
from kgplm_jax.reporting.markdown import code, escape, table
from kgplm_jax.workdir.folder import Results, Workdir

_MARK = "<!-- Written by kgplm-jax. Delete this line, and your changes are kept. -->"
_CHOICE = re.compile(
    r"job|select|data\.(language|task)|\w+\.\w*fingerprint|model\.(dtype|attention)"
    r"|(train|objective|retention)\.\w+"
)


def write(workdir: Workdir, results: Results, title: str, section: str, path: Path) -> None:
    """Writes the model card, unless the user has removed the marker line from an existing one."""
    export = workdir.home / workdir.export.name
    card = export / path.name
    if not export.exists() or (card.exists() and _MARK.encode() not in card.read_bytes()):
        return
    head = head_types.of_export(json.loads((export / "config.json").read_bytes()))
    settings = flatten(json.loads(workdir.config.read_bytes()))
    hub = _for_the_hub(settings, head.pipeline_tag)
    start = "a local model" if settings["model.name"] else "random weights"
    if base := hub.get("base_model"):
        start = code(base) if base == settings["model.name"] else f"{start}, made from {code(base)}"
    shown = {key: x for key, x in settings.items() if _is_public(key, x)}
    data = {key: x for key, x in shown.items() if key.startswith("data.") and x}
    rest = {key: x for key, x in shown.items() if not key.startswith(("data.", "mesh.", "format"))}
    before = workdir.read(workdir.before)
    columns = {"Before": before, "After": results} if before else {"Value": results}
    scores = [
        [code(name), escape(metric), *(_score(each, name, metric) for each in columns.values())]
        for name, values in results.items()
        for metric in values
    ]
    parts = [
        f"---\n{yaml.safe_dump(hub, sort_keys=False)}---",
        _MARK,
        f"# {title}",
        f"Trained with kgplm-jax from {start}. The licences of that model and of the data apply. "
        f"`transformers.{head.auto_class}` loads this folder.",
        section,
        "## Scores",
        *stored.describe(results),
        table([["Set", "Metric", *columns], *scores]) if scores else "None.",
        "## Data",
        _keys_table(data),
        "## Settings",
        _keys_table(rest),
    ]
    path.parent.mkdir(exist_ok=True)
    write_text(path, "\n\n".join(filter(None, parts)) + "\n")


def _is_public(key: str, value: Any) -> bool:
    """A card may be published. Free text could be a path, an address or a heading of the data."""
    is_text = isinstance(value, str) or (isinstance(value, list) and str in map(type, value))
    return not is_text or bool(_CHOICE.fullmatch(key) and re.fullmatch(r"[\w-]+", str(value)))


def _for_the_hub(settings: dict[str, Any], task: str) -> dict[str, Any]:
    """The hub takes only its own names as `base_model`. A folder's card may have one."""
    fields: dict[str, Any] = {"library_name": "transformers", "tags": ["kgplm-jax"]}
    fields |= {"pipeline_tag": task} if task else {}
    name = settings["model.name"]
    folder = Path(name).expanduser()
    is_local = not name or folder.exists() or not re.fullmatch(r"[\w.-]+(/[\w.-]+)?", name)
    inherited = _front_matter(folder / "README.md") if name and is_local else {}
    if base := inherited.get("base_model") if is_local else name:
        fields |= {"base_model": base, "base_model_relation": "finetune"}
    # The hub takes a language's code without its region.
    own = re.split("[-_]", settings.get("data.language", "").lower())[0]
    language = own or inherited.get("language")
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
