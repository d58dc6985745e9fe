"""Compares what recipes store at equal compute, on a corpus that withholds half of its facts.

BEAR shows what each forgets. Every run is the command that a user would type, with
distilroberta-base. Finished runs are not repeated.
"""

import argparse
import gzip
import json
from pathlib import Path

from benchmarks.commands import kgplm
from data_prep.common.files import write_jsonl
from data_prep.corpus import Corpus
from kgplm_jax import presets
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.pretraining import objectives
from kgplm_jax.reporting import markdown

MODEL, LENGTH, BEAR_FACTS = "distilroberta-base", 128, 1000
_USUAL = {"train.batch_size": 8, "train.learning_rate": 1e-4}
RECIPES = {
    "store": ("store", {}),
    "not-shortened": ("store", {"objective.keep_ratio": 1, "train.batch_size": 8}),
    "roberta_plus": ("roberta_plus", _USUAL),
    "kgplm_two_tower": ("kgplm_two_tower", _USUAL),
}


def results_of(command: str, data: object, out: Path, settings: dict) -> dict:
    if not (out / "results.json").exists():
        flags = [f"--{key}={value}" for key, value in settings.items()]
        kgplm(command, data, "--out", out, *flags)
    return json.loads((out / "results.json").read_text())


def corpus_and_facts(data: Path, text: str, out: Path) -> tuple[Path, Path]:
    """`other` is as many sentences of larger-wikipedia, none of which small-wikipedia has."""
    file, facts = data / "small-wikipedia/text.jsonl", data / "small-wikipedia/seen"
    if text == "other":
        tuned = [json.loads(line)["text"] for line in file.read_bytes().splitlines()]
        lines = gzip.decompress((data / "larger-wikipedia/text.jsonl.gz").read_bytes()).splitlines()
        known, file, facts = set(tuned), out / "other.jsonl", data / "larger-wikipedia/seen"
        new = [each for each in map(json.loads, lines) if each["text"] not in known]
        out.mkdir(parents=True, exist_ok=True)
        write_jsonl(file, new[:: len(new) // len(tuned)][: len(tuned)])
    if not (out / "corpus/corpus.json").exists():
        flags = "--auto-spans", "--length", LENGTH, "--validation-share", 0, "--withhold", facts
        kgplm("corpus", "text", file, "--out", out / "corpus", "--tokenizer", MODEL, *flags)
    return out / "corpus", facts


def step_flops(preset: str, settings: dict) -> float:
    config, sizes = presets.load(preset, settings), Pretrained.find(MODEL).sizes
    return objectives.task_of(config.objective).flops(sizes, LENGTH) * config.train.batch_size


def bear(data: Path, model: object, out: Path) -> str:
    settings = {"model.name": model, "data.sample": BEAR_FACTS, "score": "span"}
    return f"{results_of('rank', data / 'bear/BEAR', out, settings)['BEAR']['accuracy']:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.storing", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--text", choices=["small", "other"], default="small")
    parser.add_argument("--rows", nargs="+", choices=RECIPES, default=RECIPES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--out", type=Path, default=Path("runs/storing"))
    flags = parser.parse_args()
    out = flags.out / flags.text
    corpus, facts = corpus_and_facts(flags.data, flags.text, out)
    rows = Corpus(corpus).manifest.rows["train"]
    flops = presets.load("store").train.total_steps(rows) * step_flops("store", {})
    table = [["Recipe", "Seed", "Steps", "Stated", "Withheld", "Stored", "BEAR"]]
    for name, seed in ((name, seed) for name in flags.rows for seed in flags.seeds):
        (preset, own), run = RECIPES[name], out / f"{name}-{seed}"
        steps = round(flops / step_flops(preset, own))
        settings = own | {"model.name": MODEL, "model.dtype": "fastest", "seed": seed}
        settings |= {"train.steps": steps, "probe.path": facts}
        found = results_of(preset, corpus, run, settings)
        stated, withheld, points, interval = (
            f"{found['stored'][x]:.1f}"
            for x in ("stated_gain", "withheld_gain", "points", "interval")
        )
        forgot = bear(flags.data, run / "export", run / "bear")
        table.append(
            [name, str(seed), str(steps), stated, withheld, f"{points} ± {interval}", forgot]
        )
    table.append(["Start", *[""] * 5, bear(flags.data, MODEL, flags.out / "bear")])
    print(markdown.table(table))


if __name__ == "__main__":
    main()
