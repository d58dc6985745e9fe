"""Measures how well a check separates true statements from false ones."""

import copy
from collections import defaultdict
from typing import Any, NamedTuple

from sklearn.metrics import roc_auc_score

from data_prep.common.errors import UserError
from data_prep.facts.fact import Fact, Facts, Skipped
from data_prep.facts.false_answers import falsify
from kgplm_jax.fact_check.checker import Checker
from kgplm_jax.fact_check.names import Name, overlap
from kgplm_jax.fact_check.sentences import parse
from kgplm_jax.workdir.folder import Results


class Judged(NamedTuple):
    results: Results
    statements: list[dict[str, Any]]
    skipped: Skipped


def judge(checker: Checker, facts: Facts, seed: int) -> Judged:
    """Scores each set. `auc` uses the object's logit, `sentence_auc` the highest of any word."""
    judged = Judged({}, [], copy.deepcopy(facts.skipped))
    drawn = {name: list(falsify(members, seed)) for name, members in facts.sets.items()}
    stated = [fact for pairs in drawn.values() for pair in pairs if pair[1] for fact in pair]
    objects: dict[str, dict[str, None]] = defaultdict(dict)
    for (_, relation), own in facts.objects.items():
        objects[relation] |= dict.fromkeys(own)
    rivals = {relation: tuple(own) for relation, own in objects.items()}
    scores = _score(checker, list(dict.fromkeys(filter(None, stated))), rivals)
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


def auc(true: list[float], false: list[float]) -> float:
    """Returns the chance in percent that a false statement outscores a true one (ties: half)."""
    return 100 * float(roc_auc_score([0] * len(true) + [1] * len(false), true + false))


def _score(
    checker: Checker, facts: list[Fact], objects: dict[str, tuple[str, ...]]
) -> dict[Any, dict[str, Any]]:
    """Without a corpus or a list of names, an object's kind is its relation's `objects`."""
    parsed = zip(facts, parse(checker.source, [each.statement for each in facts]), strict=True)
    fitting, references = {fact: each for fact, each in parsed if each}, checker.references
    names = []
    for fact, sentence in fitting.items():
        start = len(fact.around_answer()[0])
        name = references.finder.name(sentence.text, slice(start, start + len(fact.object)))
        names.append(name if references.names else Name(name.characters, objects[fact.relation]))
    all_logits, scores = checker.word_logits(list(fitting.values()), names), {}
    for (fact, sentence), name, logits in zip(fitting.items(), names, all_logits, strict=True):
        if any(in_object := [overlap(word.characters, name.characters) for word in sentence.words]):
            scores[fact] = {
                "text": sentence.text,
                "object_logit": float(logits[in_object].max()),
                "sentence_logit": float(logits.max()),
            }
    return scores
