"""LAMA-UHN (Poerner et al. 2019): the facts whose subject's name does not give the answer away."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np

from data_prep.common import cache, hub, progress
from data_prep.common.files import write_text
from data_prep.facts import lama_layout
from data_prep.facts.fact import Fact, Facts
from data_prep.tables import Table
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import fill_mask, masked_texts

BERT = "bert-base-cased"
SETS = ("Google-RE", "T-REx")
_TOP = 3
# The relations whose subjects are people, and what kind of thing their objects are.
_NOUNS = {
    "place_of_birth": "city",
    "place_of_death": "city",
    "P19": "city",
    "P20": "city",
    "P27": "country",
    "P103": "language",
    "P1412": "language",
}


def complete(facts: Facts, bert: str = BERT) -> None:
    """Adds the UHN subsets of LAMA's sets. Reads them from `<folder>_UHN`, or else derives them."""
    for name in SETS:
        is_lamas = any(fact.lama_protocol for fact in facts.sets.get(name, []))
        if is_lamas and f"UHN-{name}" not in facts.sets:
            folders = {file: file.absolute().parent for file in facts.files[name]}
            uhn_files = [Path(f"{folder}_UHN", file.name) for file, folder in folders.items()]
            if all(uhn_file.is_file() for uhn_file in uhn_files):
                for uhn_file in uhn_files:
                    facts.add(f"UHN-{name}", lama_layout.read(Table(uhn_file)), uhn_file)
            else:
                try:
                    facts.sets[f"UHN-{name}"] = derive(facts.sets[name], bert)
                except hub.HubError:
                    progress.note(
                        f"warning: UHN-{name} is left out, since deriving it needs {bert}, which "
                        "could not be downloaded. Repeat the command online to add it."
                    )


def derive(facts: Iterable[Fact], bert: str = BERT) -> list[Fact]:
    """Applies the string-match filter, then the person-name filter."""
    facts = [fact for fact in facts if fact.object.lower() not in fact.subject.lower()]
    guesses = _guesses({prompt for fact in facts for prompt in _prompts(fact)}, bert)
    return [
        fact
        for fact in facts
        if not any(fact.object.lower() in guesses[prompt] for prompt in _prompts(fact))
    ]


def _prompts(fact: Fact) -> list[str]:
    noun = _NOUNS.get(fact.relation)
    words = fact.subject.split() if noun else []
    return [f"{word} is a common name in the following {noun} :" for word in words]


def _guesses(prompts: set[str], bert: str) -> dict[str, list[str]]:
    """Returns BERT's top words for each prompt. Caching per prompt serves any subset of LAMA."""
    folder = cache.folder()
    file = folder / f"uhn-{hashlib.sha256(bert.encode()).hexdigest()[:16]}.json"
    try:
        known = msgspec.json.decode(file.read_bytes(), type=dict[str, list[str]])
    except (FileNotFoundError, msgspec.DecodeError):
        known = {}
    if missing := sorted(prompts - known.keys()):
        if not hub.is_at_hand(bert):
            raise hub.HubError(f"{bert} cannot be downloaded.")
        folder.mkdir(parents=True, exist_ok=True)
        progress.note(f"Deriving UHN: {len(missing):,} names for {bert}, cached in {file}")
        known |= _ask(missing, Pretrained.find(bert))
        write_text(file, json.dumps(known))
    return known


def _ask(prompts: list[str], source: Pretrained) -> dict[str, list[str]]:
    tokenizer = source.tokenizer
    gaps = ((text, (tokenizer.mask_token_id,), " .") for text in prompts)
    asked = masked_texts.with_masks(tokenizer, gaps)
    fitting = [each for each in asked if len(each.tokens) <= source.sizes.max_length]
    everything = np.arange(source.sizes.vocabulary) < len(tokenizer)
    filled = fill_mask.fill(weights.load(source), fitting, everything, _TOP, "Names")
    best = {each: filled[each].best[0].tolist() for each in fitting}
    return {
        prompt: [word.lower() for word in tokenizer.convert_ids_to_tokens(best.get(each, []))]
        for prompt, each in zip(prompts, asked, strict=True)
    }
