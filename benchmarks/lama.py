"""The full LAMA probe: scores, and speed against a batched PyTorch loop.

The two take turns over chunks of the facts, so that other load on the machine hits both alike.
Both ask a fact once, however many sets hold it. Our time includes compilation.
"""

import argparse
import math
import random
from pathlib import Path

import jax
import torch
import transformers

from benchmarks.lama_pytorch import PyTorchProbe
from benchmarks.turns import Clock
from data_prep.common.errors import exit_on_mistake
from data_prep.facts.fact import Facts
from data_prep.facts.files import read_facts
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching, fill_mask
from kgplm_jax.probing import lama, uhn
from kgplm_jax.probing.candidates import CandidateTokens
from kgplm_jax.probing.settings import RankingConfig
from kgplm_jax.reporting import markdown, published

# roberta-base under this protocol, from a separate PyTorch implementation: facts and P@1.
REFERENCE = {
    "Google-RE": (4618, 5.32),
    "T-REx": (29503, 21.67),
    "UHN-Google-RE": (4102, 2.17),
    "UHN-T-REx": (23216, 14.44),
    "Google-RE*": (909, 0.13),
    "T-REx*": (4514, 5.20),
    "UHN-Google-RE*": (828, 0.13),
    "UHN-T-REx*": (3886, 0.65),
}
TURNS = 5
SCORES = {"p_at_1": "P@1", "p_at_10": "P@10", "mrr": "MRR"}


def print_scores(results: dict) -> None:
    rows = [
        [name, str(own["facts"]), *(f"{own[key]:.2f}" if key in own else "" for key in SCORES)]
        for name, own in results.items()
    ]
    print(markdown.table([["Set", "Facts", *SCORES.values()], *rows]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.lama", description=__doc__)
    parser.add_argument("data", type=Path, help="LAMA's folder")
    parser.add_argument("--model", default="roberta-base")
    parser.add_argument("--share", type=float, default=1.0, help="of the facts, drawn at random")
    parser.add_argument("--scores-only", action="store_true", help="do not run PyTorch")
    flags = parser.parse_args()
    with exit_on_mistake():
        facts, source = read_facts(flags.data), Pretrained.find(flags.model)
        uhn.complete(facts)
    every = facts.distinct()
    chosen = set(random.Random(0).sample(every, round(flags.share * len(every))))
    sets = {name: [fact for fact in each if fact in chosen] for name, each in facts.sets.items()}
    facts = Facts(facts.path, sets)
    model = batching.in_float32(weights.load(source))
    if flags.scores_only:
        print_scores(lama.LamaProbe(facts, source).scores(model))
        return
    stock = transformers.AutoModelForMaskedLM.from_pretrained(flags.model)
    baseline = PyTorchProbe(stock.to("cuda" if jax.default_backend() == "gpu" else "cpu"), source)

    timed = Clock()
    probe = timed("ours", lama.LamaProbe, facts, source)
    # The baseline gets a turn's facts of one length, so that it pads nothing. Ours gets every
    # length, as in the real job, so that it fills its rows.
    order = sorted(probe.questions, key=lambda fact: len(probe.questions[fact].tokens))
    share = math.ceil(len(order) / TURNS)
    states, theirs = {}, {}
    for turn in range(TURNS):
        ours = [each for each in probe.questions.values() if hash(each.tokens) % TURNS == turn]
        states |= timed("ours", fill_mask.at_masks, model, ours)
        theirs |= timed("PyTorch", baseline.ranks, order[turn * share : (turn + 1) * share])
        print(f"Turn {turn + 1} of {TURNS}: {timed}", flush=True)
    answers = timed("ours", probe.rank, model, states)
    right = {fact: set(ranks) == {1} for fact, ranks in theirs.items()}

    print("\nThe reference's and the paper's figures are roberta-base's.")
    print("\n| Set | Facts | Reference | P@1 | PyTorch | Reference | Paper | P@10 | MRR |")
    print("|---" * 9 + "|")
    results = probe.results(answers)
    checked = probe.results({f: each._replace(right=right[f]) for f, each in answers.items()})
    for name, (count, reference) in REFERENCE.items():
        if ours := results.get(name):
            scores = ours["p_at_1"], checked[name]["p_at_1"], reference
            rest = (f"{ours[key]:.2f}" if key in ours else "" for key in ("p_at_10", "mrr"))
            paper = published.LAMA["RoBERTa-base"][name]
            cells = name, ours["facts"], count, *map("{:.2f}".format, scores), paper, *rest
            print("| " + " | ".join(map(str, cells)) + " |")

    conventions = {"Stop words kept (reference 19.92)": RankingConfig(stop_words="keep")}
    if (vocabulary := flags.data / "common_vocab_cased.txt").is_file():
        title = "Common vocabulary (reference 24.70, UHN 17.01)"
        conventions[title] = RankingConfig(vocabulary=str(vocabulary))
    t_rex = Facts(facts.path, {name: sets[name] for name in ("T-REx", "UHN-T-REx") if name in sets})
    print()
    for title, ranking in conventions.items() if t_rex.sets else ():
        other = lama.LamaProbe(t_rex, source, CandidateTokens.of(source, ranking))
        found = other.results(other.rank(model, states))
        print(f"{title}: " + ", ".join(f"{n} {found[n]['p_at_1']:.2f}" for n in t_rex.sets))

    differing = sum(answers[fact].right != right[fact] for fact in order)
    print(f"Right for only one of the two: {differing} of {len(order)} facts")
    print(f"On {jax.devices()[0].device_kind}, {torch.get_num_threads()} threads: {timed}")
    print(timed.verdict())


if __name__ == "__main__":
    main()
