"""An export's README.md: what the model is, its settings, its data and its scores."""

import json
import re
from typing import Any

from kgplm_jax.config import flatten
from kgplm_jax.workdir import Results, Workdir, replace_text

_MARK = "<!-- Written by kgplm-jax. Delete this line, and your changes are kept. -->"

_TRANSFORMATIONS = (
    "`kgplm_jax.load(FOLDER).label(...)` applies the task's input transformation. `transformers` "
    "alone does that for classification and entailment, but not for similarity or multiple choice."
)

# By job: the hub's name for the task, the class that loads the model, and what was done.
_JOBS = {
    "pretrain": ("fill-mask", "MaskedLM", "Continued pre-training (KgPLM, He et al. 2020)"),
    "qa": ("question-answering", "QuestionAnswering", "Fine-tuning for extractive answers"),
    "gpt_pretrain": ("text-generation", "CausalLM", "Pre-training (GPT, Radford et al. 2018)"),
    "gpt_finetune": (
        "text-classification",
        "SequenceClassification",
        "Fine-tuning (GPT, Radford et al. 2018)",
    ),
}


def write(workdir: Workdir, results: Results) -> None:
    there = workdir.home / workdir.export.name / "README.md"
    if not there.exists() or _MARK.encode() in there.read_bytes():
        workdir.export.mkdir(exist_ok=True)
        settings = flatten(json.loads(workdir.config.read_bytes()))
        replace_text(workdir.export / there.name, _card(settings, results))


def _card(settings: dict[str, Any], results: Results) -> str:
    tag, head, done = _JOBS[settings["job"]]
    start = _code(settings["model.name"]) if settings["model.name"] else "random weights"
    data = {key: value for key, value in settings.items() if key.startswith("data.") and value}
    rest = {k: v for k, v in settings.items() if not k.startswith(("data.", "mesh.", "format"))}
    scores = [
        f"| {_code(name)} | {metric} | {round(value, 2):,} |"
        for name, values in results.items()
        for metric, value in values.items()
    ]
    parts = [
        f"---\nlibrary_name: transformers\npipeline_tag: {tag}\ntags: [kgplm-jax]\n---",
        _MARK,
        f"# {done}",
        f"Trained with kgplm-jax from {start}. The licences of that model and of the data apply. "
        f"`transformers.AutoModelFor{head}` loads this folder.",
        *([_TRANSFORMATIONS] if settings["job"] == "gpt_finetune" else []),
        "## Scores",
        "\n".join(["| Set | Metric | Value |", "|---|---|---|", *scores]) if scores else "None.",
        "## Data",
        _table(data),
        "## Settings",
        _table(rest),
    ]
    return "\n\n".join(parts) + "\n"


def _table(values: dict[str, Any]) -> str:
    rows = (f"| {key} | {_code(value)} |" for key, value in values.items() if value != "")
    return "\n".join(["| Key | Value |", "|---|---|", *rows])


def _code(value: Any) -> str:
    """A span in which Markdown reads no markup."""
    text = " ".join(str(value).split()).replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
