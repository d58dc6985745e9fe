"""Opens a run whose passages an earlier version cut differently, so that it cannot go on."""

import hashlib
import re
from typing import Any

import msgspec
from msgspec.structs import replace

from data_prep.common import lines, progress
from data_prep.common.errors import UserError
from data_prep.corpus import Corpus
from data_prep.reading import Reading
from kgplm_jax.config import flatten
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.teaching.retention import built_in
from kgplm_jax.teaching.settings import RecipeSettings
from kgplm_jax.workdir import resuming
from kgplm_jax.workdir.folder import Workdir

RECIPE = "recipe-2-"  # starts the data's fingerprint in a run on passages
_WITH_NEW_DEFAULTS = re.compile(
    r"passages\.(reworded|open_length)|objective\.mask_ratio|retention\.(replay_\w+|mix)"
    r"|train\.learning_rate|probe\.quiz"
)


def outcome(
    workdir: Workdir, config: RecipeSettings, source: Pretrained, lesson: Reading
) -> Outcome | None:
    """Returns a finished run's results, or exports an unfinished one. None: it is no such run."""
    stored = (
        workdir.read(workdir.config) if workdir.has_export() or workdir.has_checkpoints() else None
    )
    old = flatten(stored) if isinstance(stored, dict) else {}
    if not old.get("passages.split") or str(old.get("data.fingerprint")).startswith(RECIPE):
        return None
    new = {key: x for key, x in flatten(msgspec.to_builtins(config)).items() if x is not None}
    new = {key: x for key, x in new.items() if not _WITH_NEW_DEFAULTS.fullmatch(key)}
    new["model.fingerprint"] = source.fingerprint
    if resuming.changes(type(config), old, new, finished=False):
        return None
    if (results := workdir.read(workdir.results)) is not None and workdir.has_export():
        if not _is_same_text(workdir, old, lesson):
            return None
        progress.note(
            f"An earlier version finished the run in {workdir.home}. It is left as it is."
        )
        return Outcome(results)
    if not workdir.has_checkpoints():
        return None
    mixing = replace(config.retention, mix=old.get("retention.mix", 1.0))
    step = _export(workdir, replace(config, retention=mixing), source)
    raise UserError(
        f"An earlier version started the run in {workdir.home}, and this one cuts text "
        f"differently, so it cannot resume. Its last checkpoint, step {step}, is now "
        f"{workdir.home / 'export'}. To go on, give another --workdir, and add "
        f"--config.model.name={workdir.home / 'export'}."
    )


def _is_same_text(workdir: Workdir, old: dict[str, Any], lesson: Reading) -> bool:
    """Computes the hash that the earlier version stored, of a corpus or of the files' contents."""
    if not lesson.files:
        own = Corpus(lesson.documents[0].source).fingerprint
        both = "\n".join([own, *built_in.sentences(built_in.REPLAYED_TEXT)])
        return old["data.fingerprint"] in (own, hashlib.sha256(both.encode()).hexdigest())
    names, column = bool(old["data.names"]), old["data.text_column"] or None
    reading = (
        None,
        old["data.language"],
        old["data.ignore_case"] and names,
        "if_needed",
        column,
        "file",
    )
    digest = hashlib.sha256(repr(((old["model.name"], 8192, 0, int(names)), reading)).encode())
    for file in lesson.files:
        digest.update(ascii(lines.kind(file)).encode() + hashlib.sha256(file.read_bytes()).digest())
    report = workdir.home / "corpus" / "report.json"
    return report.exists() and digest.hexdigest().encode() in report.read_bytes()


def _export(workdir: Workdir, config: RecipeSettings, source: Pretrained) -> int:
    from kgplm_jax.huggingface import weights
    from kgplm_jax.teaching.retention.recipe import mixer
    from kgplm_jax.training import checkpoint, setup

    start = weights.load(source)
    with workdir.locked():
        step, model = checkpoint.last_weights(workdir.checkpoints, start)
        has_discriminator = config.objective.discriminator_weight > 0
        setup.export(mixer(start, config.retention)(model), source, workdir, has_discriminator)
    return step
