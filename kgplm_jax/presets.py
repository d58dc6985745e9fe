"""Builds a frozen, validated config from a preset and its overrides."""

import runpy
import typing
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from ml_collections import ConfigDict

from data_prep.common import progress
from data_prep.common.errors import UserError, suggestion
from kgplm_jax.config import Section, flatten
from kgplm_jax.jobs import JOBS
from kgplm_jax.teaching.settings import FOR_A_PAPERS_PRESET, PassageConfig

# The presets are inside the package when it is installed, and beside it in a checkout.
_PACKAGE = Path(__file__).parent
_FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def defaults(job: str) -> ConfigDict:
    """Returns a job's default settings, for a preset to change. Unknown keys are refused."""
    settings = msgspec.to_builtins(JOBS[job]())
    if job == "pretrain":  # see `load`
        settings["passages"] = msgspec.to_builtins(PassageConfig())
    return ConfigDict(settings, type_safe=False).lock()


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("[!_]*.py"))}


def load(
    preset: str, overrides: Mapping[str, Any] | None = None, also: Iterable[str] = ()
) -> Section:
    """Reads a file or a built-in preset, and applies overrides like `{"train.steps": "10"}`.

    `also` has more names that the user may have meant. A paper's preset with `passages.split`
    runs as the `teach` job, which alone makes statements.
    """
    settings = _read(preset, also)
    values = flatten(settings.to_dict()) | dict(overrides or {})
    job, idle = settings.job, set[str]()
    if job == "pretrain":
        passages = {f"passages.{key}": kind for key, kind in _keys(PassageConfig)}
        if _checked(
            "passages.split", values.get("passages.split", False), passages["passages.split"]
        ):
            job, values = "teach", FOR_A_PAPERS_PRESET | values
        else:
            idle = passages.keys() - {"passages.split"}
            values = {key: value for key, value in values.items() if key not in passages}
    if values.pop("job") != settings.job:
        raise UserError(f"{preset} has no key job. Name another preset.")
    kinds, nested = (
        dict(_keys(JOBS[job])),
        ConfigDict(msgspec.to_builtins(JOBS[job]()), type_safe=False),
    )
    for key, value in values.items():
        if key not in kinds:
            raise UserError(f"{preset} has no key {key}. {suggestion(key, kinds)}")
        nested.update_from_flattened_dict({key: _checked(key, value, kinds[key])})
    config = msgspec.convert(nested.to_dict(), JOBS[job])
    for key in sorted((config.idle_keys() | idle).intersection(overrides or ())):
        progress.note(f"warning: {key} has no effect with these settings")
    return config


def read_flags(arguments: list[str], prefix: str = "--config.", bare: str = "") -> dict[str, str]:
    """Parses flags such as `--config.train.steps=10`. An argument without a flag is for `bare`."""
    settings: dict[str, str] = {}
    while arguments:
        if bare and not arguments[0].startswith("-"):
            if bare in settings:
                raise UserError(
                    f"{arguments[0]} is a second path. Give a folder, or a glob in quotes."
                )
            settings[bare] = arguments.pop(0)
            continue
        flag, equals, value = arguments.pop(0).partition("=")
        if not flag.startswith(prefix):
            raise UserError(f"{flag} is not a flag. Settings are given as --config.KEY=VALUE.")
        if not equals:
            if not arguments or arguments[0].startswith("--"):
                raise UserError(f"{flag} has no value. Write {flag}=VALUE.")
            value = arguments.pop(0)
        settings[flag.removeprefix(prefix).removeprefix("config.").replace("-", "_")] = value
    return settings


def describe(config: Section) -> Iterator[tuple[str, Any, str]]:
    """Yields each key with its value and its description."""
    values = flatten(msgspec.to_builtins(config))
    for key, kind in _keys(type(config)):
        value = ",".join(map(str, values[key])) if isinstance(values[key], tuple) else values[key]
        idle = " (no effect here)" if key in config.idle_keys() else ""
        yield key, value, kind.__metadata__[-1].description + idle


def _read(preset: str, also: Iterable[str]) -> ConfigDict:
    file = Path(preset).expanduser()
    path = file if file.is_file() else shipped().get(preset)
    if path is None:
        raise UserError(
            f"There is no preset {preset}. {suggestion(Path(preset).stem, [*shipped(), *also])}"
        )
    try:
        settings = runpy.run_path(str(path))["get_config"]()
        JOBS[settings.job]
    except Exception as error:  # a preset is the user's code, and may raise anything
        raise UserError(
            f"{path} fails with {type(error).__name__}: {error}. A preset has a get_config() that "
            "returns presets.defaults(JOB) with some keys changed."
        ) from error
    return settings


def _keys(section: type[Section]) -> Iterator[tuple[str, Any]]:
    for field in msgspec.structs.fields(section):
        if isinstance(field.default, Section):
            yield from ((f"{field.name}.{key}", kind) for key, kind in _keys(field.type))
        else:
            yield field.name, field.type


def _checked(key: str, value: Any, kind: Any) -> Any:
    """Converts `value`, which may be the text of a flag, to the key's type, and validates it."""
    bare = kind.__origin__
    if bare is str:
        return "" if value is None else str(value)
    if typing.get_origin(bare) is tuple:
        items = value.split(",") if isinstance(value, str) else value
        items = [str(each).strip() for each in (items if isinstance(items, Iterable) else [items])]
        value = tuple(filter(None, items))
    choices = typing.get_args(bare) if typing.get_origin(bare) is typing.Literal else ()
    normalized = value.strip().lower() if isinstance(value, str) else value
    if isinstance(normalized, str) and normalized.startswith("."):
        normalized = f"0{normalized}"
    try:
        return msgspec.convert(None if normalized == "none" else normalized, kind, strict=False)
    except msgspec.ValidationError as error:
        cure = f"Use one of: {', '.join(choices)}" if choices else str(error).replace("`", "")
        raise UserError(f"{key} cannot be {value!r}. {cure}.") from None
