"""Measures how well a discriminator separates true statements from false ones."""

import copy
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from sklearn.metrics import roc_auc_score

from data_prep.common.errors import UserError
from kgplm_jax.fact_check.checking import word_logits
from kgplm_jax.fact_check.sentences import parse
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.probing.facts import Fact, Facts, Skipped, by_relation
from kgplm_jax.workdir.folder import Results


class Judged(NamedTuple):
    results: Results
    statements: list[dict[str, Any]]
    skipped: Skipped


def judge(model: KgPLM, source: Pretrained, facts: Facts, seed: int) -> Judged:
    """Scores each set. `auc` uses the object's logit, `sentence_auc` the highest of any word."""
    judged = Judged({}, [], copy.deepcopy(facts.skipped))
    drawn = {name: list(falsify(members, seed)) for name, members in facts.sets.items()}
    stated = [fact for pairs in drawn.values() for pair in pairs if pair[1] for fact in pair]
    scores = _score(model, source, list(dict.fromkeys(filter(None, stated))))
    for name, pairs in drawn.items():
        lines: list[dict[str, Any]] = []
        for true, false in pairs:
            if true in scores and false in scores:
                about = {"set": name, "relation": true.relation}
                lines.append(about | {"true": True} | scores[true])
                lines.append(about | {"true": False} | scores[false])
            else:
                judged.skipped[name]["too_long" if false else "no_false_object"] += 1
        if lines:
            judged.statements.extend(lines)
            judged.results[name] = {
                metric: auc(*([line[key] for line in lines[side::2]] for side in (0, 1)))
                for metric, key in [("auc", "object_logit"), ("sentence_auc", "sentence_logit")]
            } | {"facts": len(lines) // 2}
    if not judged.results:
        raise UserError(
            f"No fact in {facts.path} has a false counterpart that fits the model. "
            "Give each relation short facts with at least two subjects and two objects."
        )
    return judged


def falsify(facts: list[Fact], seed: int) -> Iterator[tuple[Fact, Fact | None]]:
    """Yields each fact with a false copy, whose object comes from another fact of the relation.

    Objects are drawn by their frequency. Otherwise a rare object would reveal the false copy.
    """
    for relation, members in by_relation(facts).items():
        rng = random.Random(f"{seed} {relation}")
        true: dict[str, set[str]] = defaultdict(set)
        for fact in members:
            true[fact.subject or fact.sentence].update(fact.answers)
        objects = sorted(fact.object for fact in members)
        distinct = set(objects)
        for fact in members:
            other, own = fact.object, true[fact.subject or fact.sentence]
            while other in own and not distinct <= own:
                other = rng.choice(objects)
            yield fact, None if other == fact.object else fact._replace(object=other)


def auc(true: list[float], false: list[float]) -> float:
    """Returns the chance in percent that a false statement outscores a true one (ties: half)."""
    return 100 * float(roc_auc_score([0] * len(true) + [1] * len(false), true + false))


def _score(model: KgPLM, source: Pretrained, facts: list[Fact]) -> dict[Any, dict[str, Any]]:
    # LAMA's templates put a space before the full stop, which no training text does.
    texts = [re.sub(r" \.$", ".", fact.object.join(fact.around_answer())) for fact in facts]
    fitting = {fact: each for fact, each in zip(facts, parse(source, texts), strict=True) if each}
    scores = {}
    all_logits = word_logits(model, list(fitting.values()))
    for (fact, sentence), logits in zip(fitting.items(), all_logits, strict=True):
        start = len(fact.around_answer()[0])
        in_object = [
            word.characters.stop > start and word.characters.start < start + len(fact.object)
            for word in sentence.words
        ]
        if any(in_object):
            scores[fact] = {
                "text": sentence.text,
                "object_logit": float(logits[in_object].max()),
                "sentence_logit": float(logits.max()),
            }
    return scores
