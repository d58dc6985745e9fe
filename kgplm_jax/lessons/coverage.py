"""Says how much of each document is taught, and refuses a text of which most is left out."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from data_prep.common.errors import UserError
from data_prep.corpus import BuildReport
from data_prep.corpus.stages.report import describe_reading, warnings
from data_prep.documents.marking import other_language
from data_prep.reading import Reading
from kgplm_jax.lessons import sentences

FILES_SHOWN = 20


class Coverage(NamedTuple):
    """How many of a file's sentences are taught, and why the others are left out."""

    source: str
    taught: int
    left_out: Counter[str]

    @property
    def sentences(self) -> int:
        return self.taught + self.left_out.total()

    def __str__(self) -> str:
        reasons = ", ".join(f"{n:,} {x.replace('_', ' ')}" for x, n in self.left_out.most_common())
        count, percent = self.sentences, 100 * self.taught // max(self.sentences, 1)
        share = f"{count:,} sentence{'s' * (count != 1)}, {self.taught:,} to teach ({percent}%)"
        return share + f"; left out: {reasons}" * bool(reasons)


def of(made: sentences.Made) -> list[Coverage]:
    """Returns each file's, the least covered first."""
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    for each in made.left_out:
        reasons[each.document][each.reason] += 1
    found = [Coverage(x, made.taught[x], reasons[x]) for x in {**made.taught, **reasons}]
    return sorted(found, key=lambda each: each.taught / max(each.sentences, 1))


def describe(
    files: Sequence[Coverage], read: BuildReport, most: int = FILES_SHOWN
) -> Iterator[str]:
    report = msgspec.to_builtins(read)
    yield f"Read {_total(files)}"
    yield from (f"  {each.source}: {each}" for each in files[:most] if len(files) > 1)
    if rest := files[most:]:
        yield f"  {len(rest):,} more files: {_total(rest)}"
    yield from describe_reading(report, "spans", "files", "skipped")
    yield from warnings(report | {"left_out": {}}, of_spans=False)


def refusal(files: Sequence[Coverage], text: Reading, least_share: float) -> UserError | None:
    total = _total(files)
    if total.taught and total.taught >= least_share * total.sentences:
        return None
    cause = next(iter(total.left_out.most_common()), (sentences.NO_SPAN,))[0]
    if cause == sentences.OTHER_LANGUAGE:
        found = Counter(other_language(each.text, text.language) for each in text.documents)
        code = next(code for code, _ in found.most_common() if code)
        cure = f"It seems to be in another language: add --config.data.language={code}"
    elif cause == sentences.NO_SPAN:
        cure = "List the names to learn in --config.data.names=FILE (as Chinese needs)"
        cure += ", or mask any words with --config.objective.masking=k_mask"
    elif cause == sentences.TOO_LONG:
        cure = f"End its sentences, which may have {sentences.LONGEST:,} characters with headings"
    else:
        cure = "See them with kgplm read, and save those documents as plain text"
    fault = "has no spans" if cause == sentences.NO_SPAN else "is left out"
    fault = "is mostly left out" if total.taught else fault
    rest = " To teach only the rest, add --config.data.min_taught_share=0." * bool(total.taught)
    return UserError(f"data.path {fault}: {total}. {cure}.{rest}")


def _total(files: Sequence[Coverage]) -> Coverage:
    left_out: Counter[str] = Counter()
    for each in files:
        left_out.update(each.left_out)
    return Coverage("", sum(each.taught for each in files), left_out)
