"""The built-in writer: asks for each name of a sentence, and keeps the questions that check out.

The answer that is taught is the reader's, which may be a whole list or phrase around that name.
"""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from data_prep import options
from data_prep.common import hub, progress
from data_prep.matching.stop_words import stop_words
from kgplm_jax.lessons import checks
from kgplm_jax.lessons.checks import has, overlap
from kgplm_jax.lessons.files import Record, Written
from kgplm_jax.lessons.replies import Replies, in_batches
from kgplm_jax.lessons.settings import WriterConfig
from kgplm_jax.lessons.statement import Statement, spans_of, split_context, text_of

_PROMPT = 'Generate a question that has the answer "{}".\nContext: {}'
_DOUBT = (
    '{}\n\nQuestion: "{}"\n\nResponse: "{}"\n\n'
    "Is the response factually correct according to the paragraph?\nOPTIONS:\n- no\n- yes"
)
_PASSAGE = 200  # characters, up to which a sentence is joined by the one before it
_AT_ONCE = 256
_CORE_SECONDS = 0.3  # to write and check one wording of one question


class Wanted(NamedTuple):
    """A part of a sentence for which questions are wanted."""

    answer: str
    passage: str
    number: int  # of its statement

    @property
    def prompt(self) -> str:
        return _PROMPT.format(self.answer, self.passage)


def wanted(statements: Sequence[Statement]) -> Iterator[Wanted]:
    for number, (before, each) in enumerate(itertools.pairwise([None, *statements])):
        assert each
        front, own = split_context(each.wordings[0])
        passage = text_of(each.wordings[0])
        if before and (before.document, before.context) == (each.document, each.context):
            joined = f"{text_of(before.wordings[0])} {text_of(own)}"
            passage = joined if len(joined) <= _PASSAGE else passage
        names = [span.text for span in spans_of(own) if span.type != "term"]
        rest = "".join(x if isinstance(x, str) else "|" if x.text in names else x.text for x in own)
        for answer in dict.fromkeys([*names, _longest_phrase(rest)]):
            if answer and not has(text_of(front), answer):
                yield Wanted(answer, passage, number)


def write(
    statements: Sequence[Statement], config: WriterConfig, count: int, replies: Replies
) -> tuple[Written, list[Statement]] | None:
    """Returns up to `count` wordings of each question, and the statement that each record is of.

    Returns None if the models are needed, and cannot be had.
    """
    asked, source = list(wanted(statements)), (hub.version(config.name), count)
    prompts = dict.fromkeys(each.prompt for each in asked)
    if missing := len(prompts) - len(replies.known(source, prompts)):
        if absent := [x for x in (config.name, *config.readers) if not hub.is_at_hand(x)]:
            progress.note(
                f"warning: {absent[0]} cannot be loaded, so no questions are written, and far "
                "less is learnt. Check its name and the network."
            )
            return None
        seconds = _CORE_SECONDS * count * missing / options.cores()
        progress.expect(f"Writing and checking {missing:,} questions", seconds)

    @functools.cache
    def model() -> Any:
        from kgplm_jax.lessons.t5 import T5

        return T5(config.name)

    writing = in_batches(lambda: functools.partial(model().replies, count=count), _AT_ONCE)
    written = replies.of(source, prompts, writing, "Writing questions")
    drafts = [(x, text) for x in asked for text in written[x.prompt] if text.endswith("?")]
    read = checks.answers([(text, x.passage) for x, text in drafts], config, replies)
    doubts = {
        (x, text): _DOUBT.format(x.passage, text, answer.text)
        for x, text in drafts
        if (answer := read.get((text, x.passage)))
        and _agree(answer.text, x.answer, statements[x.number])
    }
    judging = in_batches(lambda: functools.partial(model().chances, reply="yes"), _AT_ONCE)
    chances = replies.of(source[0], doubts.values(), judging, "Checking answers")

    found, dropped = defaultdict[str, list[_Checked]](list), Counter[str]()
    for each, text in drafts:
        question = _in_context(text, statements[each.number])
        if (each, text) not in doubts or chances[doubts[each, text]] < config.confidence:
            dropped["not_confirmed"] += 1
        elif has(question, (answer := read[text, each.passage]).text):
            dropped["with_their_answer"] += 1
        else:
            found[question.casefold()].append(_Checked(question, answer, each))

    records: dict[tuple[int, str], list[str]] = defaultdict(list)
    covered = set[Wanted]()
    for own in found.values():
        question, answer, best = max(own, key=lambda each: each.answer.margin)
        document = statements[best.number].document
        others = (x for x in own if x.answer.text != answer.text)
        if any(statements[x.wanted.number].document != document for x in others):
            dropped["ambiguous"] += len(own)
        else:
            records[best.number, answer.text].append(question)
            covered.update(x.wanted for x in own if has(answer.text, x.answer.text))
    kept = [Record(statements[n].document, own, answer) for (n, answer), own in records.items()]
    share = len(covered) / max(len(asked), 1)
    return Written(kept, dropped, share), [statements[number] for number, _ in records]


class _Checked(NamedTuple):
    question: str  # with the headings that it does not name in front
    answer: checks.Answer
    wanted: Wanted


def _in_context(question: str, statement: Statement) -> str:
    """Nobody asks with the brackets of a title like "Rustin (film)", so its name is enough."""
    assert statement.context is not None
    headings = tuple(
        each
        for each in statement.context.headings
        if not (text_of(each[1:]).startswith(" (") and has(question, text_of(each[:1])))
    )
    own = question[0].upper() + question[1:].replace(" ?", "?")
    return text_of(statement.context._replace(headings=headings).around((own,)))


def _agree(answer: str, intended: str, statement: Statement) -> bool:
    sentence = text_of(split_context(statement.wordings[0])[1])
    return answer in sentence and overlap(answer, intended)


def _longest_phrase(text: str) -> str:
    """Returns the longest run of two or more words that has no stop word."""
    words = re.findall(r"\w[\w'’-]*|\S", text)
    runs = itertools.groupby(words, lambda x: x[0].isalnum() and x.lower() not in stop_words("en"))
    longest = max((list(run) for is_phrase, run in runs if is_phrase), key=len, default=[])
    return " ".join(longest) * (len(longest) > 1)
