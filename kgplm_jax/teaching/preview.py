"""`kgplm read`: shows the sentences that `teach` would train on, and those that it would not."""

from collections import defaultdict

from rich.console import Console
from rich.text import Text

from data_prep.common import progress
from data_prep.common.plain_text import printable
from data_prep.documents import doubts
from data_prep.documents.document import Sentence
from kgplm_jax import inputs
from kgplm_jax.teaching import lesson
from kgplm_jax.teaching.settings import TeachSettings

_SHOWN, _LEAST = 500, 3  # sentences in all, and of each file


def show(config: TeachSettings, everything: bool = False) -> None:
    read, console = lesson.read(config), Console(highlight=False, soft_wrap=True)
    files: dict[str, list[Sentence]] = defaultdict(list)
    for document, sentences in zip(read.documents, read.sentences, strict=True):
        files[document.source] += sentences
    most = None if everything else max(_LEAST, _SHOWN // len(files))
    for source in [*dict.fromkeys([*files, *read.doubted])][: None if everything else _SHOWN]:
        own, doubted = files.get(source, []), read.doubted.get(source, [])
        console.print(Text(printable(source), "bold"))
        for sentence in own[:most]:
            console.print(_line(sentence, config.objective.masking == "spans"))
        for reason, text in doubted[:most]:
            shown = printable(doubts.ANY.sub("⟨?⟩", text))
            console.print(Text(f"- {shown}  (left out: {reason.replace('_', ' ')})", "red"))
        if hidden := len(own[most:] + doubted[most:]) if most else 0:
            console.print(Text(f"  and {hidden:,} more, which --all shows", "dim"))
        console.print()
    with inputs.naming_data_keys():
        for line in lesson.describe(read, config, len(files) if everything else 20):
            progress.note(line) if line.startswith("warning: ") else print(
                printable(line), flush=True
            )
    lesson.require_enough(read, config)


def _line(sentence: Sentence, needs_spans: bool) -> Text:
    """The spans are listed after the sentence too, so that they show without colour."""
    text = printable(sentence.text)
    if not sentence.spans and needs_spans:
        is_heading = sentence.block.kind == "heading"
        return Text(f"  {text}" if is_heading else f"- {text}  (left out: no span)", "dim")
    line = Text(f"+ {text}")
    for span in sentence.spans:
        line.stylize("bold cyan", 2 + span.start, 2 + span.end)
    return line.append(
        "  [" + " | ".join(text[x.start : x.end] for x in sentence.spans) + "]", "dim"
    )
