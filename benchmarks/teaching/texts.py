"""The texts that the benchmark teaches. Each function returns the text's path and its questions."""

import itertools
import json
import random
import shutil

import kgplm_jax
from benchmarks.teaching import bc5cdr, restoring
from benchmarks.teaching.scoring import wikipedia_sentences
from data_prep.common import tokenizer
from data_prep.common.files import write_jsonl

NEW_FACTS_TOKENS = 7163
FIRST_QUESTIONS = 107  # those of the first 16 films
MARKED = "new-facts", "new-facts and Wikipedia", "bc5cdr"
ORDINARY = "prose", "handbook", "films", "demo"


def new_facts(data, out):
    return data / "new-facts/texts.jsonl", f"{data}/new-facts/*taught.jsonl"


def _records(data):
    return list(map(json.loads, (data / "new-facts/texts.jsonl").read_text("utf-8").splitlines()))


def without_spans(data, out):
    write_jsonl(out / "plain.jsonl", [{"text": each["text"]} for each in _records(data)])
    return out / "plain.jsonl", new_facts(data, out)[1]


def with_wikipedia(data, out):
    """Adds nine times as many tokens of other articles than the loss is measured on."""
    dump, folder = data / "wikipedia/enwiki-2020-machine-learning.xml.bz2", out / "more-wikipedia"
    sentences = [each for each in wikipedia_sentences(dump, folder) if each.spans]
    records, tokens, words = _records(data), 0, tokenizer.load("roberta-base")
    for each in random.Random(0).sample(sentences, len(sentences)):
        if (tokens := tokens + len(words.tokenize(each.text))) > 9 * NEW_FACTS_TOKENS:
            break
        records.append(
            {"text": each.text, "spans": [{"start": x.start, "end": x.end} for x in each.spans]}
        )
    write_jsonl(out / "tenfold.jsonl", records)
    return out / "tenfold.jsonl", new_facts(data, out)[1]


def abstracts(data, out):
    bc5cdr.write(data / "bc5cdr", out / "bc5cdr", 50)
    return out / "bc5cdr/texts.jsonl", f"{out}/bc5cdr/*taught.jsonl"


def demo(data, out):
    return kgplm_jax.SAMPLE_DOCUMENTS, str(kgplm_jax.SAMPLE_QUESTIONS)


def handbook(data, out):
    return (
        data / "handbook/documents",
        f"{data}/handbook/*taught.jsonl,{data}/handbook/neighbours.jsonl",
    )


def prose(data, out):
    return data / "prose/documents", f"{data}/prose/*taught.jsonl"


def films(data, out):
    return data / "films/documents", f"{data}/films/*taught.jsonl"


def some_films(data, out):
    """The first 16 films, for short comparisons of losses."""
    folder, files = out / "16-films", sorted((data / "films/documents").iterdir())[:16]
    (folder / "documents").mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copy(file, folder / "documents")
    questions = map(json.loads, (data / "films/taught.jsonl").read_text("utf-8").splitlines())
    write_jsonl(folder / "taught.jsonl", list(itertools.islice(questions, FIRST_QUESTIONS)))
    return folder / "documents", f"{folder}/taught.jsonl"


def masked_films(data, out):
    documents, questions = some_films(data, out)
    restoring.write(documents, out / "restoring.jsonl")
    return documents, questions


TEXTS = {
    "16 films": some_films,
    "16 masked films": masked_films,
    "films": films,
    "prose": prose,
    "new-facts": new_facts,
    "new-facts without spans": without_spans,
    "new-facts and Wikipedia": with_wikipedia,
    "bc5cdr": abstracts,
    "demo": demo,
    "handbook": handbook,
}
