"""Decides which settings may change when a run is resumed."""

import json
from typing import Any

import msgspec

from kgplm_jax.config import Section, flatten

# These change the weights only by rounding, so they may differ in a resumed run.
# The data's fingerprint is compared instead of its paths.
FREE_KEYS = frozenset(
    {"baseline", "data.eval_path", "data.path", "probe.every", "probe.general", "probe.path"}
    | {"data.answers", "data.corpus", "data.labelled", "data.statements", "data.templates"}
    | {"data.documents", "data.test_path", "earlier.path"}
    | {"writer.requests", "writer.timeout", "writer.url"}
    | {"mesh.coordinator", "mesh.fsdp", "mesh.process", "mesh.processes"}
    | {"model.attention", "model.remat", "train.accumulation", "train.compile_for"}
    | {"train.checkpoint_every", "train.keep_checkpoints"}
    | {"train.eval_batches", "train.eval_every", "train.log_every", "train.profile_step"}
)

# What a run did before there was a key for it, where that is not the default.
_BEFORE_THE_KEY = {"select": "last", "data.separate_documents": False}

# The files that data.fingerprint covers.
_DATA_KEYS = (
    "path",
    "general_path",
    "answers",
    "corpus",
    "documents",
    "labelled",
    "names",
    "statements",
    "templates",
)
_FINGERPRINTS = {
    "data.eval_fingerprint": "data.eval_path had other content",
    "model.fingerprint": "model.name had other content (weights, config or vocabulary)",
}


def changes(
    job: type[Section], old: dict[str, Any], new: dict[str, Any], finished: bool
) -> list[str]:
    """Lists the changes that prevent resuming. A key missing from `old` counts as its default."""
    if old.get("job") != new["job"]:
        return [f"job was {old.get('job')}"]
    old = flatten(json.loads(msgspec.json.encode(job()))) | _BEFORE_THE_KEY | old
    free = set(FREE_KEYS)
    if new.get("select", "last") != "last" or new.get("grid.run"):
        free.remove("train.eval_every")  # the dev set chooses the weights
    elif not finished:
        free.add("data.eval_fingerprint")
    files = " or ".join(f"data.{key}" for key in _DATA_KEYS if new.get(f"data.{key}"))
    names = _FINGERPRINTS | {"data.fingerprint": f"{files or 'data.path'} had other content"}
    if new.get("data.test_path"):
        names["data.eval_fingerprint"] = "data.eval_path or data.test_path had other content"
    if old.get("model.name") != new.get("model.name"):
        free.add("model.fingerprint")  # the name says more
    return [
        names.get(key, f"{key} was {value}")
        for key, value in old.items()
        if key not in free and new.get(key, value) != value
    ]
