"""Decides which settings may change when a run is resumed."""

import json
from typing import Any

import msgspec

from kgplm_jax.config import Section, flatten

# These change the weights only by rounding, so they may differ in a resumed run.
# The data's fingerprint is compared instead of data.path.
FREE_KEYS = frozenset(
    {"baseline", "data.eval_path", "data.path", "probe.every", "probe.general", "probe.path"}
    | {"mesh.coordinator", "mesh.fsdp", "mesh.process", "mesh.processes"}
    | {"model.attention", "model.remat", "train.accumulation"}
    | {"train.checkpoint_every", "train.keep_checkpoints"}
    | {"train.eval_batches", "train.eval_every", "train.log_every", "train.profile_step"}
)

_FINGERPRINTS = {
    "data.fingerprint": "data.path had other content",
    "data.eval_fingerprint": "data.eval_path had other content",
    "model.fingerprint": "model.name had other content (weights, config or vocabulary)",
}


def changes(
    job: type[Section], old: dict[str, Any], new: dict[str, Any], finished: bool
) -> list[str]:
    """Lists the changes that prevent resuming. A key missing from `old` counts as its default."""
    if old.get("job") != new["job"]:
        return [f"job was {old.get('job')}"]
    old = flatten(json.loads(msgspec.json.encode(job()))) | old
    free = set(FREE_KEYS)
    if new.get("select", "last") != "last" or new.get("grid.run"):
        free.remove("train.eval_every")  # the dev set chooses the weights
    elif not finished:
        free.add("data.eval_fingerprint")
    names = dict(_FINGERPRINTS)
    if new.get("data.general_path"):
        names["data.fingerprint"] = "data.path or data.general_path had other content"
    if old.get("model.name") != new.get("model.name"):
        free.add("model.fingerprint")  # the name says more
    return [
        names.get(key, f"{key} was {value}")
        for key, value in old.items()
        if key not in free and new.get(key, value) != value
    ]
