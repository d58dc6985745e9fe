"""Finds chemicals and diseases in BC5CDR, with the token classification of `transformers`."""

import itertools
import random
import re
from typing import NamedTuple

import torch
import transformers

from benchmarks.teaching.bc5cdr import Abstract
from kgplm_jax.models import cpu

TAGS = "O", "B-Chemical", "I-Chemical", "B-Disease", "I-Disease"
_STEPS, _BATCH_SIZE, _RATE = 100, 4, 1e-4
_CHARACTERS = 520  # in a window of whole sentences: about 110 tokens
_UNSCORED = -100

Name = tuple[str, int, int, str]  # the abstract's id, the start, the end and the type


class Window(NamedTuple):
    abstract: str
    tokens: list[int]
    tags: list[int]  # at each word's first token
    words: dict[int, tuple[int, int]]  # by first token, its characters in the abstract


def windows(abstract: Abstract, tokenizer) -> list[Window]:
    text, cuts = abstract.text, [0]
    ends = [match.end() for match in re.finditer(r"\.(?= [A-Z])", text)] + [len(text)]
    for end, after in zip(ends, [*ends[1:], None], strict=True):
        if after is None or after - cuts[-1] > _CHARACTERS:
            cuts.append(end)
    found = []
    for first, last in itertools.pairwise(cuts):
        encoded = tokenizer(text[first:last], truncation=True)
        tags, words = [_UNSCORED] * len(encoded.input_ids), {}
        for word in sorted(set(encoded.word_ids()) - {None}):
            token = encoded.word_to_tokens(word).start
            start, end = words[token] = tuple(first + at for at in encoded.word_to_chars(word))
            inside = [each for each in abstract.mentions if each.start < end and start < each.end]
            tag = f"{'BI'[start > inside[0].start]}-{inside[0].type}" if inside else "O"
            tags[token] = TAGS.index(tag)
        found.append(Window(abstract.id, encoded.input_ids, tags, words))
    return found


def decode(window: Window, tags: list[int]) -> set[Name]:
    found, previous = [], ""
    for token, (start, end) in window.words.items():
        place, _, kind = TAGS[tags[token]].partition("-")
        if place == "I" and kind == previous:
            found[-1] = window.abstract, found[-1][1], end, kind
        elif kind:
            found.append((window.abstract, start, end, kind))
        previous = kind
    return set(found)


def f1(found: set[Name], abstracts: list[Abstract]) -> float:
    """A name is right if its start, its end and its type are."""
    gold = {(each.id, x.start, x.end, x.type) for each in abstracts for x in each.mentions}
    return 200 * len(found & gold) / (len(found) + len(gold))


def score(name: str, training: list[Abstract], test: list[Abstract], seed: int) -> float:
    torch.manual_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForTokenClassification.from_pretrained(name, num_labels=len(TAGS))
    collate = transformers.DataCollatorForTokenClassification(tokenizer, pad_to_multiple_of=16)

    def batch(some: list[Window]):
        return collate([{"input_ids": each.tokens, "labels": each.tags} for each in some])

    model.train().get_input_embeddings().requires_grad_(False)  # halves the optimizer's time
    optimizer = torch.optim.AdamW(model.parameters(), _RATE, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, _STEPS // 10, _STEPS)
    own = [window for each in training for window in windows(each, tokenizer)]
    order, shuffle = [], random.Random(seed).sample
    while len(order) < _STEPS * _BATCH_SIZE:
        order += shuffle(own, len(own))
    for step in range(_STEPS):
        with torch.autocast("cpu", torch.bfloat16, cpu.has_bfloat16()):
            loss = model(**batch(order[step * _BATCH_SIZE :][:_BATCH_SIZE])).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()

    model.eval().to(torch.bfloat16 if cpu.has_bfloat16() else torch.float32)
    tested = [window for each in test for window in windows(each, tokenizer)]
    tested.sort(key=lambda each: len(each.tokens))
    found = set()
    for first in range(0, len(tested), 8):
        with torch.inference_mode():
            tags = model(**batch(some := tested[first : first + 8])).logits.argmax(-1).tolist()
        found = found.union(*map(decode, some, tags))
    return f1(found, test)
