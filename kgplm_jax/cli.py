"""The `kgplm` command: a thin layer over the presets and the other commands."""

import argparse
import functools
import importlib
import importlib.metadata
import re
import sys
from pathlib import Path

from data_prep.common.errors import UserError, exit_on_mistake, typed_as
from kgplm_jax import process

# Each command's module, and what it does.
_COMMANDS = {
    "corpus": ("data_prep.__main__", "build a corpus for the paper's presets, or show one"),
    "fetch": ("kgplm_jax.fetch", "download a public data set"),
    "compare": ("kgplm_jax.compare.__main__", "put runs' scores side by side"),
    "plan": ("kgplm_jax.plan.__main__", "compile a run for a GPU or TPU that you do not have"),
    "check": ("kgplm_jax.check.__main__", "test this machine's devices, and time them"),
    "demo": ("kgplm_jax.demo.__main__", "teach three sample documents"),
}
_AS_TYPED = {
    "--config.": "--",
    "--workdir": "--out",
    "python -m data_prep": "kgplm corpus",
    "python -m kgplm_jax.": "kgplm ",
}
_USAGE = """kgplm teach my-documents --out run    teach a model your documents
       kgplm read my-documents [--all]       show what would be taught, and what is left out
       kgplm ask run/export "Who built it?"  ask the taught model
       kgplm ask my-documents "Who is Ann?"  find the answer in documents, with no teaching
       kgplm adapt my-documents --out run    adapt a model to them, to fine-tune it afterwards
       kgplm PRESET [DATA] --out DIR [--KEY=VALUE ...]
       kgplm COMMAND ...
       kgplm --version"""


def run() -> None:
    """The installed command."""
    process.tune()
    main()


def main(argv: list[str] | None = None) -> None:
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name == "--version":
        print(f"kgplm-jax {importlib.metadata.version('kgplm-jax')}")
    elif name in _COMMANDS:
        with typed_as({key: to for key, to in _AS_TYPED.items() if key.startswith("python")}):
            importlib.import_module(_COMMANDS[name][0]).main(rest, prog=f"kgplm {name}")
    else:
        with typed_as(_AS_TYPED), exit_on_mistake():
            _preset(name, rest)


def _preset(name: str, arguments: list[str]) -> None:
    from kgplm_jax import main as presets_main
    from kgplm_jax import presets

    if name in ("-h", "--help"):
        commands = (f"  {each:<28} {about}" for each, (_, about) in _COMMANDS.items())
        print(f"usage: {_USAGE}\n\nCOMMAND is one of these.\n", *commands, "", sep="\n")
        print("PRESET is a file, or one of these. `kgplm PRESET --help` lists its keys.\n")
        print(presets_main.listing(None))
        return
    if name.startswith("-"):
        raise UserError("Name a preset or a command first, as in: kgplm teach DOCUMENTS --out DIR")
    parser = argparse.ArgumentParser(prog="kgplm", add_help=False, allow_abbrev=False)
    parser.add_argument("-h", "--help", action="store_true")
    if name == "read":
        parser.add_argument("--all", action="store_true")
        parser.add_argument("--questions", action="store_true")
    else:
        parser.add_argument("--out")
    flags, rest = parser.parse_known_args(arguments)
    if name == "ask" and not flags.out and rest[1:] and not any(x.startswith("--") for x in rest):
        _ask(*rest)
        return
    settings = presets.read_flags(rest, prefix="--", bare="data.path")
    config = presets.load("teach" if name == "read" else name, settings, also=[*_COMMANDS, "read"])
    if flags.help:
        print(f"usage: {_USAGE}\n\n{presets_main.listing(config, '--')}")
    elif name == "read":
        importlib.import_module("kgplm_jax.lessons.preview").show(
            config, flags.all, flags.questions
        )
    elif not flags.out:
        raise UserError(f"Say where the run goes: kgplm {name} DATA --out DIR")
    else:
        presets_main.run(config, flags.out)


def _ask(folder: str, *questions: str) -> None:
    """`folder` holds documents, a `teach` run or a model, or it names a model on the hub."""
    from rich.console import Console

    import kgplm_jax
    from kgplm_jax.workdir import taught

    if len(questions) > 1 and not all(" " in each for each in questions):
        raise UserError('Put quotation marks around each question: kgplm ask run "Who built it?"')
    path = Path(folder).expanduser()
    taught.require_finished(path)
    if (path / "export/config.json").is_file() and not (path / "corpus").is_dir():
        path /= "export"
    is_on_hub = not path.exists() and re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", folder)
    if is_on_hub or "model_type" in taught.read(path / "config.json"):
        ask = kgplm_jax.load(folder if is_on_hub else path).ask
    else:
        ask = functools.partial(kgplm_jax.ask, documents=folder)
    for question in questions:
        Console().print(ask(question), soft_wrap=True)
