"""The paper's corruption as a plain Python loop, one pick at a time."""

import bisect
from decimal import ROUND_HALF_UP, Decimal


def budget(ratio, tokens):
    if not ratio or not tokens:
        return 0
    return max(1, int((Decimal(str(ratio)) * tokens).quantize(1, ROUND_HALF_UP)))


def spans_of(span_ids):
    """Each span's number, with its positions."""
    spans = {}
    for position, number in enumerate(span_ids):
        if number >= 0:
            spans.setdefault(number, []).append(position)
    return spans


def select(rng, ordinary, spans, ratio, span_probability):
    """The picks, as (span number or None, positions)."""
    allowed = budget(ratio, len(ordinary))
    untried = rng.sample(list(spans), len(spans))
    picks, selected = [], set()
    while len(selected) < allowed:
        if untried and rng.random() < span_probability:
            number = untried.pop()
            positions = spans[number]
            if len(selected) + len(positions) > allowed or selected.intersection(positions):
                continue
        else:
            number, positions = None, [rng.choice(ordinary)]
            while positions[0] in selected:
                positions = [rng.choice(ordinary)]
        picks.append((number, positions))
        selected.update(positions)
    return picks


def k_mask(rng, tokens, picks, mask_id, ordinary_ids):
    masked = list(tokens)
    for _, positions in picks:
        draw = rng.random()
        for position in positions:
            if draw < 0.8:
                masked[position] = mask_id
            elif draw < 0.9:
                masked[position] = rng.choice(ordinary_ids)
    return masked


def k_replace(rng, tokens, picks, classes, entities, table, ordinary_ids):
    replaced = list(tokens)
    for number, positions in picks:
        if number is None:
            pieces = [rng.choice(ordinary_ids)]
        else:
            first, end = table.class_starts[classes[number] : classes[number] + 2]
            while True:
                mention = rng.randrange(table.mentions_before[first], table.mentions_before[end])
                name = bisect.bisect_right(table.mentions_before, mention) - 1
                if table.entities[name] != entities[number]:
                    break
            pieces = table.pieces[table.piece_starts[name] : table.piece_starts[name + 1]]
        for position, piece in zip(positions, pieces, strict=True):
            replaced[position] = piece
    return replaced
