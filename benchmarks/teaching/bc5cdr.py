"""Turns BC5CDR (Li et al. 2016) into texts with questions, or into documents in mixed formats.

`source` is the folder with `train.pubtator.txt.gz` and `dev.pubtator.txt.gz`.
"""

import csv
import html
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from data_prep.common import lines
from data_prep.common.errors import UserError

_HEADER = re.compile(r"(\w+)\|([ta])\|(.*)")
_FULL_WORD = re.compile(r"[A-Za-z][a-z]{3}")  # An abbreviation has none.
_FORMATS = ("txt", "md", "html", "docx", "pdf", "csv", "jsonl")
_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>{title}</title>
<script>window.visits = (window.visits || 0) + 1;</script></head>
<body><nav><a href="/">Home</a> <a href="/search">Search</a> <a href="/login">Log in</a></nav>
<main><h1>{title}</h1>
<p>{body}</p></main>
<footer>Privacy and cookies</footer></body></html>
"""


class Mention(NamedTuple):
    start: int
    end: int
    type: str
    concepts: tuple[str, ...]  # Empty if unknown; two for "renal and hepatic failure".


class Abstract(NamedTuple):
    id: str
    title: str
    body: str
    mentions: list[Mention]
    relations: list[tuple[str, str]]  # A chemical's concept, and that of a disease that it causes.

    @property
    def text(self) -> str:
        return f"{self.title} {self.body}"


def read(path: Path) -> list[Abstract]:
    """Reads a PubTator file, and checks each mention against the text."""
    abstracts: list[Abstract] = []
    for number, line in lines.numbered(path):
        try:
            if header := _HEADER.fullmatch(line):
                if header[2] == "t":
                    abstracts.append(Abstract(header[1], header[3], "", [], []))
                else:
                    abstracts[-1] = abstracts[-1]._replace(body=header[3])
            elif line.strip():
                _annotate(abstracts[-1], line.strip().split("\t")[1:])
        except (IndexError, ValueError) as error:
            cure = "give the file as it was published"
            raise UserError(f"{path}, line {number}: not valid PubTator; {cure}") from error
    return abstracts


def _annotate(abstract: Abstract, fields: list[str]) -> None:
    if fields[0] == "CID":
        abstract.relations.append((fields[1], fields[2]))
        return
    start, end = map(int, fields[:2])
    words, kind, ids = fields[2:5]
    if abstract.text[start:end] != words:
        raise ValueError(words)
    concepts = tuple(each for each in ids.split("|") if each != "-1")
    abstract.mentions.append(Mention(start, end, kind, concepts))


def write(source: Path, folder: Path, abstracts: int) -> None:
    """Writes the first training abstracts, questions on their relations, and as many on others."""
    train = read(source / "train.pubtator.txt.gz")
    taught = _first(train, abstracts)
    others = train[abstracts:] + read(source / "dev.pubtator.txt.gz")
    every, seen = _mentions(taught + others), _mentions(taught)
    names = {concept: _name(found, seen[concept]) for concept, found in every.items()}
    together = [{concept for m in each.mentions for concept in m.concepts} for each in taught]

    def relations(abstracts: list[Abstract]) -> list[tuple[str, str]]:
        pairs = dict.fromkeys(pair for each in abstracts for pair in each.relations)
        return [pair for pair in pairs if all(concept in names for concept in pair)]

    def questions(pairs: list[tuple[str, str]]) -> Iterator[dict]:
        for chemical, disease in pairs:
            for subject, verb, answer in [
                (names[chemical], "can cause", disease),
                (names[disease], "can be caused by", chemical),
            ]:
                yield {
                    "sub_label": subject,
                    "predicate_id": verb.replace(" ", "_"),
                    "obj_label": names[answer],
                    "obj_aliases": sorted(every[answer].keys() - {names[answer]}),
                    "masked_sentences": [f"{subject[0].upper()}{subject[1:]} {verb} [MASK]."],
                }

    known = relations(taught)
    unknown = [pair for pair in relations(others) if not any(map(set(pair).issubset, together))]
    folder.mkdir(parents=True, exist_ok=True)
    _save_records(folder / "texts.jsonl", map(_with_spans, taught))
    _save_records(folder / "taught.jsonl", questions(known))
    _save_records(folder / "untaught.jsonl", questions(unknown[: len(known)]))


def _first(abstracts: list[Abstract], count: int) -> list[Abstract]:
    if not 1 <= count <= len(abstracts):
        raise UserError(f"cannot take {count} abstracts; ask for 1 to {len(abstracts)}")
    return abstracts[:count]


def _mentions(abstracts: list[Abstract]) -> dict[str, Counter[str]]:
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for abstract in abstracts:
        for start, end, _, concepts in abstract.mentions:
            if len(concepts) == 1:
                found[concepts[0]][abstract.text[start:end]] += 1
    return found


def _name(mentions: Counter[str], taught: Iterable[str]) -> str:
    """Returns the commonest full mention. One that the taught abstracts use comes first."""
    counts, seen = Counter(map(str.lower, mentions.elements())), set(map(str.lower, taught))

    def rank(name: str) -> tuple:
        lower = name.lower()
        return bool(_FULL_WORD.search(name)), lower in seen, counts[lower], name == lower

    return max(mentions, key=rank)


def _with_spans(abstract: Abstract) -> dict:
    text = abstract.text
    spans = [
        {"start": start, "end": end, "entity": "|".join(ids) or text[start:end], "types": [kind]}
        for start, end, kind, ids in sorted(abstract.mentions)
    ]
    return {"text": text, "spans": spans}


def _save_records(path: Path, records: Iterable[dict]) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")


def write_documents(source: Path, folder: Path, abstracts: int) -> None:
    """Saves the first dev abstracts, without spans, in seven formats in turn."""
    import docx
    from reportlab.lib.styles import getSampleStyleSheet
    from reportlab.platypus import Paragraph, SimpleDocTemplate

    chosen = _first(read(source / "dev.pubtator.txt.gz"), abstracts)
    share = {kind: chosen[at :: len(_FORMATS)] for at, kind in enumerate(_FORMATS)}
    folder.mkdir(parents=True, exist_ok=True)
    for each in share["txt"]:
        (folder / f"{each.id}.txt").write_text(f"{each.title}\n\n{each.body}\n", "utf-8")
    for each in share["md"]:
        content = re.sub(r"[\\`*_\[\]<]", r"\\\g<0>", f"# {each.title}\n\n{each.body}\n")
        (folder / f"{each.id}.md").write_text(content, "utf-8")
    for each in share["html"]:
        page = _PAGE.format(title=html.escape(each.title), body=html.escape(each.body))
        (folder / f"{each.id}.html").write_text(page, "utf-8")
    for each in share["docx"]:
        document = docx.Document()
        document.add_heading(each.title)
        document.add_paragraph(each.body)
        document.save(str(folder / f"{each.id}.docx"))
    styles = getSampleStyleSheet()
    for each in share["pdf"]:
        parts = [(each.title, "Heading1"), (each.body, "BodyText")]
        SimpleDocTemplate(str(folder / f"{each.id}.pdf"), invariant=True).build(
            [Paragraph(html.escape(text), styles[style]) for text, style in parts]
        )
    columns = ("pmid", "title", "abstract")
    if share["csv"]:
        with (folder / "abstracts.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([columns, *(each[:3] for each in share["csv"])])
    if share["jsonl"]:
        records = (dict(zip(columns, each[:3], strict=True)) for each in share["jsonl"])
        _save_records(folder / "abstracts.jsonl", records)
