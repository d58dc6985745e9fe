"""`kgplm read`: prints a lesson's statements, and the sentences that it leaves out."""

from collections import defaultdict

from msgspec.structs import replace
from rich.console import Console
from rich.text import Text

from data_prep.common import progress
from data_prep.common.errors import respelled
from data_prep.common.plain_text import printable
from data_prep.documents import doubts
from kgplm_jax import inputs
from kgplm_jax.lessons import coverage, lesson
from kgplm_jax.lessons.settings import LessonSettings
from kgplm_jax.lessons.statement import Wording, spans_of, split_context, text_of

_SHOWN, _LEAST = 500, 3  # lines of each kind in all, and of each file
_WITHOUT_QUESTIONS = "`teach` also writes questions on these statements. --questions shows them."


def show(config: LessonSettings, everything: bool = False, questions: bool = False) -> None:
    """The built-in writer takes minutes, so it runs only for `questions`."""
    is_skipped = config.writer.name and not (questions or config.writer.url)
    config = replace(config, writer=replace(config.writer, name="")) if is_skipped else config
    with inputs.naming_data_keys():
        found = lesson.make(config)
        summary = found.describe(len(found.covered) if everything else coverage.FILES_SHOWN)
        summary_lines = list(map(respelled, summary))
        summary_lines += [_WITHOUT_QUESTIONS] * bool(is_skipped and not found.refusal)
    documents: dict[str, tuple[list[Text], list[Text]]] = defaultdict(lambda: ([], []))
    for statement, trained in zip(found.statements, found.trained, strict=True):
        for wording in statement.wordings:
            status = statement.status if statement.status != "new" else ""
            note = status if wording in trained.wordings else "held out for the quiz"
            documents[statement.document][0].append(_line(wording, note))
    for name, text, reason in found.left_out:
        shown = printable(doubts.ANY.sub("⟨?⟩", " ".join(text.split())))
        documents[name][1].append(Text(f"- {shown}  (left out: {reason.replace('_', ' ')})", "red"))

    console = Console(highlight=False, soft_wrap=True)
    most = None if everything else max(_LEAST, _SHOWN // max(len(documents), 1))
    for name, (taught, left_out) in [*documents.items()][: None if everything else _SHOWN]:
        lines = [Text(printable(name), "bold"), *taught[:most], *left_out[:most]]
        if hidden := 1 + len(taught) + len(left_out) - len(lines):
            lines.append(Text(f"  and {hidden:,} more, which --all shows", "dim"))
        console.print(*lines, sep="\n", end="\n\n")
    for line in summary_lines:
        if line.startswith("warning: "):
            progress.note(line)
        else:
            print(printable(line), flush=True)
    if found.refusal:
        raise found.refusal


def _line(wording: Wording, note: str) -> Text:
    """The spans are listed after the statement too, so that they show without colour."""
    context, own = split_context(wording)
    line = Text("+ ").append(printable(text_of(context)), "dim")
    for part in own:
        line.append(printable(text_of([part])), None if isinstance(part, str) else "bold cyan")
    spans = printable(" | ".join(each.text for each in spans_of(wording)))
    return line.append(f"  [{spans}]" * bool(spans) + f"  ({note})" * bool(note), "dim")
