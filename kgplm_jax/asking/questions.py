"""Questions, as cloze sentences or plain ones, and their files. Does not import JAX."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from data_prep import tables
from data_prep.common.errors import UserError
from data_prep.facts import rows as fact_rows
from data_prep.facts.fact import MASK, as_question, checked_sentence, is_reply, split_at_gaps, tidy
from data_prep.tables import Row, Table
from data_prep.tables.files import find, warn_left_out
from kgplm_jax.asking.names import MASKS
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import prompts
from kgplm_jax.inference.statements import all_fit

_EXAMPLE = '{"question": "Who built the mill?", "answer": "Ann Berg"}'
_ARTICLE = re.compile(r"^(the|an?) ")


class Question(NamedTuple):
    text: str
    answers: tuple[str, ...] = ()  # all that count as right

    @classmethod
    def of(cls, text: str, place: str, answers: Iterable[str] = ()) -> "Question":
        if not (text := tidy(text)):
            raise UserError(f"{place} is empty. Write a question, or a sentence with {MASK}.")
        is_cloze = len(split_at_gaps(text)) > 1
        return cls(checked_sentence(text, "[X]", place) if is_cloze else text, tuple(answers))

    @property
    def gap(self) -> tuple[str, str]:
        """The text before the answer and after it. A plain question is followed by its answer."""
        before, mask, after = self.text.partition(MASK)
        return (before, after) if mask else (before.rstrip("?") + "?", ".")

    @property
    def plainly(self) -> str:
        """As a plain question, for a reader."""
        return self.text.replace(MASK, "what").rstrip(" .?") + "?"

    @property
    def as_message(self) -> str:
        """As a user's message to a decoder."""
        before, mask, after = (each.strip() for each in self.text.partition(MASK))
        return as_question(before) if not mask or is_reply(before, after) else self.plainly

    @property
    def can_be_continued(self) -> bool:
        """Whether it is a cloze sentence with most of its text before the mask."""
        before, after = (each.strip() for each in self.gap)
        return not is_reply(before, after) and len(before) > len(after)

    def lacks(self, text: str) -> bool:
        """What the question itself says is no answer."""
        return bool(key := plain(text)) and f" {key} " not in f" {plain(self.text)} "

    def is_answered_by(self, text: str) -> bool:
        return plain(text) in map(plain, self.answers)


def plain(text: str) -> str:
    """Removes letter case, punctuation and a leading article, but no decimal point or sign."""
    text = re.sub(r"(?<=\d),(?=\d{3}\b)|(?<=\b[a-z])\.(?=[a-z]\b)", "", text.casefold())
    words = re.findall(r"(?<!\w)-?\d+(?:[.,]\d+)*|\w+[+#]*", text)
    return _ARTICLE.sub("", " ".join(words))


def read(path: str, column: str = "") -> dict[str, list[Question]]:
    """Returns each file's questions: its lines, its `column`, or its facts."""
    files, unread = find(path, (".txt", *tables.ENDINGS))
    warn_left_out(unread, "with other endings")
    sets: dict[str, list[Question]] = {}
    for file in files:
        name = file.stem if file.stem not in sets else str(file.path)
        sets[name] = _questions(file, column)
    warn_left_out(
        [f.path for f, own in zip(files, sets.values(), strict=True) if not own],
        "with no questions",
    )
    if not any(sets.values()):
        raise UserError(f"{path} holds no questions. Write one per line, or lines like {_EXAMPLE}")
    return {name: own for name, own in sets.items() if own}


def _questions(file: Table, column: str) -> list[Question]:
    wanted = [tables.key(column)] if column else fact_rows.FIELDS["sentence"]
    rows = file.rows_or_lines([*wanted, *fact_rows.COLUMNS], _EXAMPLE)
    return [_question(row, place, wanted, file.is_grid) for place, row in rows]


def _question(row: Row, place: str, wanted: list[str], in_table: bool) -> Question:
    text = next((row[name] for name in wanted if row.get(name)), None)
    if text is None and fact_rows.is_triple(row):
        (fact, *_) = fact_rows.facts_of(row, place, in_table)
        return Question(fact.question, fact.answers)
    if not isinstance(text := text[0] if isinstance(text, list) else text, str):
        raise UserError(f"{place}: there is no question. Write lines like {_EXAMPLE}")
    return Question.of(text, place, fact_rows.answers_of(row, place, in_table))


def fits(question: Question, source: Pretrained) -> bool:
    more = prompts.frame(source.tokenizer).size if source.is_decoder else 0
    return all_fit(source, [question.gap], [" ".join("." * (MASKS + more))])


def require_fit(asked: Iterable[Question], source: Pretrained, place: str = "") -> None:
    for question in (each for each in asked if not fits(each, source)):
        raise UserError(
            f"The question {question.text[:60]!r}{place} is too long for the model's "
            f"{source.sizes.max_length} tokens. Shorten it."
        )
