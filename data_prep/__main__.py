"""The command line. Slow imports happen only after the arguments have been checked."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from data_prep.common import progress
from data_prep.common.errors import UserError, exit_on_mistake
from data_prep.common.plain_text import printable
from data_prep.options import DOCUMENTS, MAX_LENGTH, MIN_LENGTH, STEPS, Options, TextOptions, cores

ROWS_SHOWN = 5


def main(argv: list[str] | None = None, prog: str = "python -m data_prep") -> None:
    arguments = _parser(prog).parse_args(argv)
    with exit_on_mistake():
        arguments.run(arguments)


def _wikipedia(arguments: argparse.Namespace) -> None:
    from data_prep.wikipedia.source import WikipediaSource

    steps = [step for step in STEPS if getattr(arguments, step)]
    if not steps:
        raise UserError("every step is switched off; remove one of the --no- flags")
    source = WikipediaSource(arguments.dumps, arguments.wikidata, steps, arguments.allow_truncated)
    _build(source, arguments)


def _text(arguments: argparse.Namespace) -> None:
    from data_prep.corpus.text_source import TextSource

    options = TextOptions(**{k: x for k, x in vars(arguments).items() if hasattr(TextOptions, k)})
    others = [arguments.out, *filter(None, arguments.withhold.split(","))]
    _build(TextSource(arguments.files, options, exclude=others), arguments)


def _build(source: Any, arguments: argparse.Namespace) -> None:
    from data_prep.corpus.build import build
    from data_prep.corpus.stages.report import describe, warnings

    options = Options(**{name: getattr(arguments, name) for name in Options.__annotations__})
    report, seconds, reused = build(source, options)
    print(f"{printable(str(options.out))}: {describe(report)}")
    print("  seconds:", ", ".join(f"{spent:.1f} {name}" for name, spent in seconds.items()))
    if reused:
        print(f"  reused {reused:,} finished chunks of an earlier build")
    for line in warnings(report):
        progress.note(line)


def _show(arguments: argparse.Namespace) -> None:
    from data_prep.corpus import show

    if arguments.json:
        show.print_json(arguments.corpus, arguments.rows)
    else:
        show.print_coloured(arguments.corpus, arguments.rows or ROWS_SHOWN)


def _checked(kind: type, fits: Callable[[Any], object], wanted: str) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if fits(value := kind(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} will not do; give {wanted}")

    return parse


def _local_folder(text: str) -> Path:
    if re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+:/", text):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a local folder; build on a local disk, then copy the corpus there"
        )
    return Path(text).expanduser()


def _parser(prog: str) -> argparse.ArgumentParser:
    count = _checked(int, lambda n: 0 < n < 2**31, "a whole number, 1 or more")
    parser = argparse.ArgumentParser(
        prog=prog, description="Build and inspect corpora with knowledge spans."
    )
    commands = parser.add_subparsers(required=True, metavar="{wikipedia,text,show}")

    wikipedia = commands.add_parser("wikipedia", help="build a corpus from Wikipedia dumps")
    wikipedia.set_defaults(run=_wikipedia)
    wikipedia.add_argument(
        "dumps", nargs="+", metavar="DUMP", help=".xml, .bz2 or .gz: files, folders or globs"
    )
    wikipedia.add_argument(
        "--wikidata",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="aliases and types: Wikidata's JSON dump, its stored extract, or a list of names",
    )
    for step, spans in STEPS.items():
        flag = "--no-" + step.replace("_", "-")
        wikipedia.add_argument(flag, dest=step, action="store_false", help=f"leave out {spans}")
    wikipedia.add_argument(
        "--allow-truncated", action="store_true", help="use the complete pages of a truncated dump"
    )

    text = commands.add_parser("text", help="build a corpus from your own documents")
    text.set_defaults(run=_text)
    text.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="text, Markdown, HTML, PDF, Word, EPUB, slides or tables: files, folders, globs",
    )
    text.add_argument("--names", metavar="FILE", help="names to mark: one a line, or a table")
    text.add_argument("--ignore-case", action="store_true", help="find names in any letter case")
    text.add_argument(
        "--auto-spans", action="store_true", help="also mark names, numbers, dates and terms"
    )
    text.add_argument(
        "--text-column", metavar="NAME", help="of tables and records (default: the obvious one)"
    )
    text.add_argument(
        "--document",
        choices=DOCUMENTS,
        default=TextOptions.document,
        help="what stays together in one split; a record always does (default: %(default)s)",
    )
    text.add_argument(
        "--language",
        default="en",
        type=_checked(str, re.compile(r"[a-zA-Z]{2,3}(-\w+)*").fullmatch, "a code such as de"),
        metavar="CODE",
        help="its stop words are never matched as names (default: %(default)s)",
    )

    lengths = f"a whole number from {MIN_LENGTH} to {MAX_LENGTH}"
    for command in (wikipedia, text):
        add = command.add_argument
        add("--out", required=True, type=_local_folder, metavar="CORPUS")
        add("--tokenizer", default=Options.tokenizer, metavar="NAME", help="default: %(default)s")
        add(
            "--length",
            default=Options.length,
            type=_checked(int, lambda n: MIN_LENGTH <= n <= MAX_LENGTH, lengths),
            metavar="N",
            help="tokens per row (default: %(default)s)",
        )
        add(
            "--validation-share",
            default=Options.validation_share,
            type=_checked(float, lambda x: 0 <= x < 1, "a share from 0 to below 1, such as 0.01"),
            metavar="X",
            help="fraction of the articles used for validation (default: %(default)s)",
        )
        add(
            "--withhold",
            default="",
            metavar="FACTS",
            help="leave out the sentences on a random half of these facts' subjects, as a control",
        )
        add("--withhold-seed", default=0, type=int, metavar="N", help="draws that half")
        add("--workers", default=cores(), type=count, metavar="N", help="default: every core")
        add("--overwrite", action="store_true", help="replace the corpus in --out")

    show = commands.add_parser("show", help="print a corpus's rows with their spans")
    show.set_defaults(run=_show)
    show.add_argument("corpus", metavar="CORPUS")
    show.add_argument(
        "--rows", type=count, metavar="N", help=f"default: {ROWS_SHOWN}, or all with --json"
    )
    show.add_argument("--json", action="store_true", help="print JSON Lines, as `text` reads them")
    return parser


if __name__ == "__main__":
    main()
