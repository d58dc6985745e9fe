"""The command line: builds a config from the flags, and runs its job."""

import argparse
import ast
import os

from data_prep.common.errors import UserError, exit_on_mistake
from data_prep.common.plain_text import printable
from kgplm_jax import jobs, presets, process
from kgplm_jax.config import Section
from kgplm_jax.workdir.folder import Results, Workdir

USAGE = "python -m kgplm_jax.main --config=PRESET --workdir=DIR [--config.KEY=VALUE ...]"


def run(config: Section, workdir: str | os.PathLike[str]) -> Results:
    """Runs the job that `config` describes. Returns what it wrote to results.json."""
    with Workdir.at(workdir) as folder:
        return jobs.job_class(config).of(config, folder).start(folder)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(usage=USAGE, add_help=False, allow_abbrev=False)
    parser.add_argument("--config")
    parser.add_argument("--workdir")
    parser.add_argument("-h", "--help", action="store_true")
    flags, rest = parser.parse_known_args(argv)
    with exit_on_mistake():
        config = presets.load(flags.config, presets.read_flags(rest)) if flags.config else None
        if flags.help:
            about = "PRESET is a file, or one of these. With --config, --help lists its keys.\n\n"
            print(f"usage: {USAGE}\n\n{about * (not config)}{listing(config)}")
        elif config is None or not flags.workdir:
            raise UserError(f"Give both --config and --workdir: {USAGE}")
        else:
            run(config, flags.workdir)


def listing(config: Section | None, prefix: str = "") -> str:
    """Lists a preset's keys, or else the presets."""
    if config:
        keys = presets.describe(config)
        return "\n".join(printable(f"  {f'{prefix}{k}={v}':<44} {about}") for k, v, about in keys)
    files = presets.shipped().items()
    return "\n".join(f"  {n:<28} {ast.get_docstring(ast.parse(x.read_bytes()))}" for n, x in files)


if __name__ == "__main__":
    process.tune()
    main()
