"""Does the method help? Teaches distilroberta-base a few facts by each objective, and draws P@1.

The demo's invented facts are taught with three seeds. With --teach, so are real ones, once: the
folder holds sentences.jsonl, and taught/ and untaught/ facts in LAMA's layout. Finished runs are
not repeated, so the same command goes on after an interruption.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import kgplm_jax
from kgplm_jax import presets
from kgplm_jax.api import recipe
from kgplm_jax.main import run
from kgplm_jax.workdir.folder import Workdir

PRESETS = {
    "kgplm_pipeline": "#0072b2",
    "kgplm_two_tower": "#56b4e9",
    "generator_only": "#e69f00",
    "roberta_plus": "#666666",
}
SEEDS = 3
DEMO = {"train.steps": 120}
TEACH = {"train.steps": 160, "train.batch_size": 5, "train.learning_rate": 1e-4, "probe.every": 40}

Curve = dict[int, float]  # P@1 by step


def train(folder: Path, preset: str, settings: dict[str, object]) -> dict[str, Curve]:
    """One run's curve for each set of facts. Its weights, over a gigabyte, are not kept."""
    workdir = Workdir(folder)
    if not workdir.results.exists():
        run(presets.load(preset, recipe.SETTINGS | settings), folder)
        shutil.rmtree(workdir.checkpoints)
        if folder.name != "teach-kgplm_pipeline":  # docs/fact-checking.md measures this one
            shutil.rmtree(workdir.export)
    curves: dict[str, Curve] = {}
    for line in map(json.loads, workdir.metrics.read_text().splitlines()):
        for key in line:
            if key.endswith("/p_at_1"):
                curves.setdefault(key.removesuffix("/p_at_1"), {})[line["step"]] = line[key]
    return curves


def report(panels: dict[str, dict[str, list[Curve]]], picture: Path) -> None:
    figure = Figure(figsize=(4 * len(panels), 3.4), layout="constrained")
    for axes, (title, runs) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        print(f"\n{title}: P@1 by step, mean (least–most)")
        for preset, curves in runs.items():
            steps = sorted(curves[0])
            scores = np.array([[curve[step] for step in steps] for curve in curves])
            mean, least, most = scores.mean(0), scores.min(0), scores.max(0)
            axes.plot(steps, mean, ".-", color=PRESETS[preset], label=preset)
            axes.fill_between(steps, least, most, color=PRESETS[preset], alpha=0.15, linewidth=0)
            cells = zip(steps, mean, least, most, strict=True)
            print(f"{preset:16}", *("{}: {:.1f} ({:.1f}–{:.1f}) ".format(*cell) for cell in cells))
        axes.set(
            title=title, xlabel="step", ylabel="P@1", ylim=(0, None if len(curves) > 1 else 35)
        )
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].legend(frameon=False)
    figure.savefig(picture, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learning", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/learning"))
    parser.add_argument("--teach", type=Path)
    flags = parser.parse_args()

    panels: dict[str, dict[str, list[Curve]]] = {}

    def race(name: str, corpus: Path, facts: Path, settings: dict[str, object], seeds: int) -> None:
        start = kgplm_jax.load(recipe.MODEL).probe(facts, uhn=False).results
        for preset in PRESETS:
            for seed in range(seeds):
                folder = flags.out / "-".join([name, preset, *[str(seed)] * (seeds > 1)])
                own = settings | {"data.path": corpus, "probe.path": facts, "seed": seed}
                for facts_name, curve in train(folder, preset, own).items():
                    panel = panels.setdefault(f"{name}: {facts_name}", {})
                    panel.setdefault(preset, []).append({0: start[facts_name]["p_at_1"]} | curve)

    corpus = kgplm_jax.build_corpus(
        recipe.SAMPLE, flags.out / "demo-corpus", length=recipe.LENGTH, validation_share=0
    )
    race("demo", corpus, recipe.FACTS, DEMO, SEEDS)
    if flags.teach:
        text = flags.teach / "sentences.jsonl"
        corpus = kgplm_jax.build_corpus(
            text, flags.out / "teach-corpus", length=128, validation_share=0
        )
        race("teach", corpus, flags.teach / "*taught", TEACH, 1)
    report(panels, flags.out / "learning.png")


if __name__ == "__main__":
    main()
