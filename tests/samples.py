"""Small made-up inputs for `adapt` and `classify`."""

import random

MOODS = {"glad": "Happy", "sorry": "Sad"}


def write_documents(folder):
    folder.mkdir()
    rng, names, cities = random.Random(0), ["Ann", "Bo", "Cy"], ["Oslo", "Rome", "Lima"]

    def paragraph():
        return " ".join(f"{rng.choice(names)} was born in {rng.choice(cities)}." for _ in range(4))

    (folder / "notes.md").write_text("\n\n".join(paragraph() for _ in range(80)))
    (folder / "rows.csv").write_text("\n".join(["text", *(paragraph() for _ in range(40))]))
    (folder / "<b>old.doc").write_text("unread")
    return folder


def few_labels(folder, model):
    """Settings of `classify`. The dev labels are the wrong way round, so an early step is best."""
    folder.mkdir(exist_ok=True)
    rng = random.Random(0)
    for name, start in {"train": "she is", "dev": "he is", "test": "Ann is"}.items():
        labels = dict(zip(MOODS, [*MOODS.values()][:: -1 if name == "dev" else 1], strict=True))
        words = rng.choices(list(MOODS), k=32)
        rows = (f"{start} {'very ' * rng.randrange(3)}{word},{labels[word]}" for word in words)
        (folder / f"{name}.csv").write_text("\n".join(["text,label", *rows]))
    paths = dict.fromkeys(["data.path", "data.eval_path", "data.test_path"], folder)
    train = {"train.steps": 40, "train.learning_rate": 1e-2, "train.eval_every": 2}
    return paths | train | {"model.name": model, "data.task": "classification"}


def adapt_and_classify(folder, model, out, **more):
    """Returns the flags of two runs in `out`."""
    adapt = {"model.name": model, "data.path": write_documents(folder / "documents")}
    adapt |= {"data.length": 32, "train.steps": 2, "model.dtype": "float32"}

    def flags(preset, settings):
        own = (f"--config.{key}={value}" for key, value in (settings | more).items())
        return [f"--config={preset}", f"--workdir={out}/{preset}", *own]

    classify = few_labels(folder / "labels", model) | {"seeds": 2}
    return flags("adapt", adapt), flags("classify", classify)
