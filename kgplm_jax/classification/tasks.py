"""The table of tasks: the columns, classes and metrics of each one."""

from typing import Any, Literal, get_args

import msgspec
from msgspec.structs import replace

from data_prep.common.errors import UserError, listed, suggestion
from data_prep.tables import key as plain
from kgplm_jax.classification.settings import TaskData

Kind = Literal["classification", "entailment", "similarity", "multiple_choice"]
KINDS: tuple[Kind, ...] = get_args(Kind)
REGRESSION = "regression"  # like classification, but with a score for each text
CORRELATIONS = ("pearson", "spearman")
_STORED = ("name", "kind", "columns", "choices", "label", "classes", "graded", "length")


class TaskSpec(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Describes a task. For a user's own task, the empty fields are filled in from the files."""

    name: str
    kind: Kind
    columns: tuple[str, ...]
    choices: tuple[str, ...] = ()
    label: str = "label"
    classes: tuple[str, ...] = ()
    graded: bool = False  # The label is a score (regression), not a class.
    metrics: tuple[str, ...] = ("accuracy",)  # The first is the one that papers report.
    length: int | None = None  # Longer inputs are truncated.
    class_words: tuple[str, ...] = ()  # Other names of the classes.
    headings: tuple[str, ...] = ()  # The column names, if the files have no header.
    joined: bool = False  # All columns are the context, and there is no question.
    first_choice: int | None = None  # The number that means the first choice, if it is known.
    broken_rows: bool = False  # The official files have incomplete rows, which are skipped.
    # GPT's texts are cleaned with ftfy. An encoder reads them as they are, as in `transformers`.
    as_written: bool = False

    @property
    def outputs(self) -> int:
        return len(self.classes) or 1

    @property
    def lacks_classes(self) -> bool:
        return not (self.classes or self.graded or self.kind == "multiple_choice")


_BINARY = ("0", "1")
_ENTAILED = ("entailment", "not_entailment")
_PAIR = ("sentence1", "sentence2")
_TASKS = (
    TaskSpec(
        name="sst2",
        kind="classification",
        columns=("sentence",),
        classes=_BINARY,
        class_words=("negative", "positive"),
    ),
    TaskSpec(
        name="cola",
        kind="classification",
        columns=("sentence",),
        classes=_BINARY,
        class_words=("unacceptable", "acceptable"),
        metrics=("matthews", "accuracy"),
        headings=("source", "label", "mark", "sentence"),
    ),
    TaskSpec(name="rte", kind="entailment", columns=_PAIR, classes=_ENTAILED),
    TaskSpec(
        name="mnli",
        kind="entailment",
        columns=_PAIR,
        label="gold_label",
        classes=("contradiction", "entailment", "neutral"),
    ),
    TaskSpec(name="qnli", kind="entailment", columns=("question", "sentence"), classes=_ENTAILED),
    TaskSpec(
        name="mrpc",
        kind="similarity",
        columns=("#1 String", "#2 String"),
        label="Quality",
        classes=_BINARY,
        metrics=("f1", "accuracy"),
    ),
    TaskSpec(
        name="qqp",
        kind="similarity",
        columns=("question1", "question2"),
        label="is_duplicate",
        classes=_BINARY,
        metrics=("f1", "accuracy"),
        broken_rows=True,
    ),
    TaskSpec(
        name="stsb",
        kind="similarity",
        columns=_PAIR,
        label="score",
        graded=True,
        metrics=CORRELATIONS,
    ),
    TaskSpec(
        name="race",
        kind="multiple_choice",
        columns=("article", "question"),
        choices=("options",),
        label="answer",
    ),
    TaskSpec(
        name="story_cloze",
        kind="multiple_choice",
        columns=tuple(f"InputSentence{number}" for number in range(1, 5)),
        choices=("RandomFifthSentenceQuiz1", "RandomFifthSentenceQuiz2"),
        label="AnswerRightEnding",
        joined=True,
        first_choice=1,
    ),
)
TASKS = {spec.name: spec for spec in _TASKS}


def spec_of(data: TaskData, trained: TaskSpec | None = None) -> TaskSpec:
    """Returns the task that the settings describe. `trained` is a fine-tuned model's task."""
    spec = trained or _by_name(data.task)
    if trained and data.task and _by_name(data.task).name not in (trained.name, trained.kind):
        raise UserError(
            f"data.task is {data.task}, but the model was fine-tuned for {trained.name}: "
            "leave data.task out, or name another model."
        )
    spec = replace(
        spec,
        columns=data.columns or spec.columns,
        choices=data.choices or spec.choices,
        label=data.label or spec.label,
        length=data.length or spec.length,
    )
    _check_columns(spec)
    return spec


def stored(spec: TaskSpec) -> dict[str, Any]:
    """Returns the fields that are saved with an export. The others come from `TASKS`."""
    return {field: msgspec.to_builtins(getattr(spec, field)) for field in _STORED}


def restored(fields: Any) -> TaskSpec:
    kept = msgspec.convert(fields, TaskSpec)
    spec = replace(_by_name(kept.name), **{field: getattr(kept, field) for field in _STORED})
    return replace(spec, metrics=CORRELATIONS) if spec.graded else spec


def with_classes(task: str, names: list[str]) -> TaskSpec:
    """Returns a task with the classes of a model that was trained elsewhere, in its order."""
    spec = _by_name(task)
    if len(names) > 1 and (spec.graded or spec.kind == "multiple_choice"):
        raise UserError(
            f"{spec.name} needs a model with one output, and this one has {len(names)}."
        )
    if len(names) == 1 and not spec.classes:
        return (
            spec
            if spec.kind == "multiple_choice"
            else replace(spec, graded=True, metrics=CORRELATIONS)
        )
    numbers = tuple(map(str, range(len(names))))
    are_unnamed = names == [f"LABEL_{n}" for n in numbers]  # the default in `transformers`
    if spec.lacks_classes:
        return replace(spec, classes=tuple(names), class_words=numbers if are_unnamed else ())
    if are_unnamed and len(names) == len(spec.classes):
        if len(names) == 2:
            return spec
        raise UserError(
            f"The model's labels have no names ({listed(names)}), and models differ in the order "
            f"of {spec.name}'s. Write {listed(spec.classes)} under id2label in its config.json."
        )
    known = {
        plain(name): n for own in (spec.classes, spec.class_words) for n, name in enumerate(own)
    }
    order = [known.get(plain(name), -1) for name in names]
    if sorted(order) != list(range(len(spec.classes))):
        raise UserError(
            f"The model's labels ({listed(names)}) are not those of {spec.name}. "
            f"Set data.task to {spec.kind}, or name another model."
        )
    classes, words = (
        tuple(own[n] for n in order if own) for own in (spec.classes, spec.class_words)
    )
    return replace(spec, classes=classes, class_words=words)


def _by_name(task: str) -> TaskSpec:
    if not task.strip():
        raise UserError(
            f"data.task is not set. Add --config.data.task= with one of {', '.join(TASKS)}, "
            f"or the kind of your own task: {', '.join(KINDS)}, {REGRESSION}."
        )
    specs = TASKS | {kind: _custom_task(kind) for kind in KINDS}
    specs[REGRESSION] = replace(
        specs["classification"], name=REGRESSION, graded=True, metrics=CORRELATIONS
    )
    for name, spec in specs.items():
        if plain(name) == plain(task):
            return spec
    raise UserError(f"data.task: there is no task {task}. {suggestion(task.lower(), specs)}")


def _custom_task(kind: Kind) -> TaskSpec:
    metrics = ("accuracy",) if kind == "multiple_choice" else ("accuracy", "macro_f1")
    return TaskSpec(name=kind, kind=kind, columns=(), label="", metrics=metrics)


def _check_columns(spec: TaskSpec) -> None:
    counts, wanted = {
        "classification": ((1,), "one, the text"),
        "entailment": ((2,), "two, the premise and the hypothesis"),
        "similarity": ((2,), "two, the texts to compare"),
        "multiple_choice": ((1, 2), "the context, then the question if there is one"),
    }[spec.kind]
    if spec.columns and len(spec.columns) not in counts and not spec.joined:
        raise UserError(
            f"data.columns is {','.join(spec.columns)}, which does not suit {spec.name}: "
            f"name {wanted}."
        )
    if spec.choices and spec.kind != "multiple_choice":
        raise UserError(
            f"data.choices is set, but {spec.name} has no answers to choose from: "
            "leave it out, or set data.task to multiple_choice."
        )
    named = [name for name in (*spec.columns, *spec.choices, spec.label) if name]
    for name in named:
        if list(map(plain, named)).count(plain(name)) > 1:
            raise UserError(
                f"data.columns, data.choices and data.label name `{name}` twice: "
                "give each column one use."
            )
