"""Scores a model on new facts, old facts and general text, none of which it was trained on."""

import json
import random
from pathlib import Path
from statistics import fmean

import kgplm_jax
from benchmarks.teaching import instructions
from data_prep.common.tokenizer import fingerprint
from data_prep.corpus import Corpus, decoding
from data_prep.facts.fact import by_relation
from data_prep.facts.files import cloze_facts, read_facts
from kgplm_jax.asking import names
from kgplm_jax.asking.generated import GeneratedAnswers
from kgplm_jax.asking.job import scores as accuracy
from kgplm_jax.asking.memory import Memory
from kgplm_jax.asking.names import Names
from kgplm_jax.asking.questions import read as read_questions
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference.generation import Generator
from kgplm_jax.lessons.checks import has
from kgplm_jax.pretraining.retention.general_loss import GeneralLoss
from kgplm_jax.probing.lama import LamaProbe

OLD_FACTS = 15  # of each relation
SENTENCES = 200


def old_facts(data, source):
    """The first facts of each T-REx relation whose answer is one token: a decoder's, the last."""
    pairs, tokenize = [], source.tokenizer.tokenize
    for facts in by_relation(read_facts(data / "lama/TREx").distinct()).values():
        if source.is_decoder and facts[0].around_answer()[1].strip(" ."):
            continue
        short = (fact for fact in facts if len(tokenize(fact.spaced_object())) == 1)
        for fact, _ in zip(short, range(OLD_FACTS * (1 + source.is_decoder)), strict=False):
            pairs.append((fact.question.replace(" .", "."), fact.object))
    return pairs


def wikipedia_sentences(dump, folder):
    """All sentences of a dump's articles, with their links as spans."""
    if not (folder / "corpus.json").exists():
        kgplm_jax.build_corpus(dump, folder, validation_share=0)
    documents = (each for _, row in decoding.rows(Corpus(folder)) for each in row)
    return [sentence for each in documents for sentence in each.sentences()]


class Scorer:
    def __init__(self, data: Path, out: Path, model: str):
        self.source = Pretrained.find(model, None)
        # Which answers are one token depends on the tokenizer.
        if not (file := out / f"old-{fingerprint(self.source.tokenizer)[:8]}.json").exists():
            dump = data / "wikipedia/enwiki-2016.xml.bz2"
            texts = [each.text for each in wikipedia_sentences(dump, out / "wikipedia")]
            prose = [text for text in texts if 60 < len(text) < 200 and text.endswith(".")]
            old = old_facts(data, self.source), random.Random(0).sample(prose, SENTENCES)
            file.write_text(json.dumps(old))
        pairs, sentences = json.loads(file.read_text())
        self.old, self.general = cloze_facts(pairs, "old"), GeneralLoss(sentences, self.source)
        self.start = weights.load(self.source)

    def scores(self, export: Path | None, questions: str):
        """Without `export`, scores the starting model."""
        source = Pretrained.find(str(export), None) if export else self.source
        model = weights.load(source) if export else self.start
        results = LamaProbe(self.old, self.source).scores(model)
        found = {"old": results["old"]["p_at_1"], "loss": float(self.general.losses(model).mean())}
        sets = read_questions(questions)
        if plain := "handbook/*" in questions and questions.split("*")[0] + "taught.jsonl":
            sets["plain questions"] = read_questions(plain, "question")["taught"]
        if source.is_decoder:
            generator = Generator(model)
            alone = GeneratedAnswers(source, generator)
            given = {name: alone.answers(each) for name, each in sets.items()}
            found |= {name: accuracy(sets[name], x)["accuracy"] for name, x in given.items()}
            found["within the reply"] = _within(sets["taught"], given["taught"])
            return found | instructions.scores(source, generator)
        # An export that is away from its run has no names.
        own = names.read(source)
        alone = Memory(source, model, Names([], own.masks))
        found |= {name: _right(alone, each) for name, each in sets.items()}
        if own.names and "taught" in sets:
            found["with names"] = _right(Memory(source, model, own), sets["taught"])
        return found


def _right(memory, asked):
    return accuracy(asked, memory.answers(asked))["accuracy"]


def _within(asked, answers):
    """A decoder that was taught no questions replies in whole sentences."""
    pairs = zip(asked, answers, strict=True)
    return 100 * fmean(any(has(x.text, own) for own in each.answers) for each, x in pairs)
