"""Finds answers in a model's weights with any words: a beam search, one token in each pass.

A taught model sees a fixed number of masks after the tokens so far, and ends its answer with a
mark. Any other model needs a search for each length.
"""

from collections.abc import Sequence
from typing import NamedTuple

from kgplm_jax.asking.names import LONGEST, end_token
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import fill_mask, log_probabilities, masked_texts
from kgplm_jax.inference.masked_texts import MaskedText, Place, TokenIds
from kgplm_jax.models.heads import KgPLM

_BEAMS, _TOP = 3, 10
_BEHIND = 0.1  # a beam ends at this share of the best one's probability
_LENGTHS = 1, 2, 3  # for a model that was not taught


class _Beam(NamedTuple):
    question: int
    tokens: TokenIds
    length: int  # of the whole answer; 0: open
    probability: float


def search(
    source: Pretrained, model: KgPLM, gaps: Sequence[tuple[str, str]], masks: int
) -> list[list[tuple[str, float]]]:
    """Returns the answers for each pair of texts before and after a gap, with probabilities."""
    tokenizer, end = source.tokenizer, end_token(source.tokenizer)
    texts = masked_texts.with_masks(tokenizer, ((f" {a}", (), b) for a, b in gaps))
    lengths = (0,) if masks else _LENGTHS
    beams = [_Beam(number, (), length, 1.0) for number in range(len(gaps)) for length in lengths]
    found: list[list[tuple[str, float]]] = [[] for _ in gaps]

    def place(beam: _Beam) -> Place:
        tokens, at, _ = texts[beam.question]
        rest = (tokenizer.mask_token_id,) * (masks or beam.length - len(beam.tokens))
        return Place(tokens[:at] + beam.tokens + rest + tokens[at:], at + len(beam.tokens))

    while beams:
        places = list(map(place, beams))
        asked = [MaskedText(*each, (end,)) for each in places]
        states = log_probabilities.states_at(model, places)[:, None]
        filled = fill_mask.rank(
            model, dict(zip(asked, states, strict=True)), source.is_ordinary, _TOP
        )
        longer: dict[tuple[int, int], list[_Beam]] = {}
        for beam, (best, chances, _) in zip(beams, map(filled.__getitem__, asked), strict=True):
            log_probabilities.require_numbers(chances)
            for token, chance in zip(best[0].tolist(), chances[0].tolist(), strict=True):
                is_end = bool(masks) and token == end
                tokens, chance = beam.tokens + (token,) * (not is_end), beam.probability * chance
                room = source.sizes.max_length - len(texts[beam.question].tokens) - masks
                if is_end or len(tokens) >= (beam.length or min(LONGEST, room)):
                    found[beam.question].append((tokenizer.decode(tokens).strip(), chance))
                else:
                    own = longer.setdefault((beam.question, beam.length), [])
                    own.append(beam._replace(tokens=tokens, probability=chance))
        beams = []
        for (number, _), own in longer.items():
            own = sorted(own, key=lambda each: -each.probability)[:_BEAMS]
            best_so_far = max([own[0].probability, *(chance for _, chance in found[number])])
            beams += (each for each in own if each.probability >= _BEHIND * best_so_far)
    return found
