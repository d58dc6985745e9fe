"""Every command, with the mistakes that people make. Each ends in one line, and loses nothing."""

import bz2
import gzip
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import filelock
import huggingface_hub
import pytest

from data_prep import __main__ as data_prep
from data_prep.common import hub
from kgplm_jax import fetch, main, presets
from kgplm_jax.api import samples
from kgplm_jax.compare import __main__ as compare
from kgplm_jax.demo import __main__ as demo
from kgplm_jax.plan import __main__ as plan

RELEASED = Path(__file__).parent / "format_1"
PROGRAMS = {"data_prep": data_prep, "main": main, "fetch": fetch}
PROGRAMS |= {"compare": compare, "demo": demo, "plan": plan}

_READING = "reading.length=32 reading.question_length=8"
_TASK = "data.task=classification data.path=labels.csv"
# For each job, a preset and settings that would work. The model is in MODELS.
JOBS = {
    "kgplm_pipeline": "data.path=corpus",
    "teach": "data.path=corpus",
    "adapt": "data.path=text.txt",
    "lama": "data.path=facts",
    "rank": "data.path=facts",
    "pararel": "data.path=births.csv data.templates=born.txt",
    "classify": _TASK,
    "label": "data.path=labels.csv",
    "fact_check": "data.path=notes.txt",
    "ask": "data.path=notes.txt",
    "mrqa_combine": f"data.path=questions.jsonl data.eval_path=questions.jsonl {_READING}",
    "answer": f"data.path=questions.jsonl {_READING}",
    "gpt_pretrain": "data.path=corpus",
    "gpt_finetune": _TASK,
    "gpt_label": "data.path=labels.csv",
    "gpt_zero_shot": "data.task=multiple_choice data.path=choices.csv",
}
MODELS = {job: "gpt_pretrain" if job.startswith("gpt") else "kgplm" for job in JOBS}
MODELS |= {"answer": "qa", "label": "gpt_finetune", "gpt_label": "gpt_finetune"}
FOR_ANY_MODEL = "rank", "pararel", "ask", "teach", "adapt", "label", "gpt_label"


def job(preset, changes="", workdir="out"):
    settings = f"model.name={MODELS.get(preset)}/export {JOBS.get(preset, '')} {changes}"
    flags = " ".join(f"--config.{each}" for each in settings.split())
    return f"main --config={preset} --workdir={workdir} {flags}"


def build(arguments, out="out"):
    return f"data_prep {arguments} --out={out} --tokenizer=corpus/tokenizer --workers=1"


def for_each_job(preset):
    model = MODELS[preset]
    other_kind = "kgplm/export" if model.startswith("gpt") else "gpt_pretrain/export"
    refused = [f"{model}-unknown"] + ([] if preset in FOR_ANY_MODEL else [other_kind])
    return [
        (job(preset, "data.pth=x"), "Did you mean data.path?"),
        (job(preset, "data.path="), "data.path is not set"),
        (job(preset, "model.name=nobody/nothing"), "of nobody/nothing"),
        (job(preset, f"model.name={model}"), "name its export/"),
        *((job(preset, f"model.name={name}"), "Use one of these types") for name in refused),
        (job(preset, f"model.name={model}-newer"), "newer export format"),
        (job(preset, f"model.name={model}-cut"), "model.safetensors is damaged"),
        (job(preset, f"model.name={model}-pickled"), "pytorch_model.bin cannot be loaded"),
        (job(preset, f"model.name={model}-with-code"), f"{model}-with-code"),
        (job(preset, f"model.name={model}-small"), "more tokens than the model"),
        (job(preset, workdir="in-use"), "in use by another run"),
        (job(preset, workdir="newer"), "newer format 2"),
        (job(preset, workdir="kgplm"), "holds another run"),
        (job(preset, workdir="notes.txt"), "is a file"),
        (job(preset, workdir="notes.txt/out"), "A part of that path is a file"),
    ]


_OF_TEXT = "fact_check", "teach", "adapt"
# Each place where a file is read, with a file that belongs elsewhere.
READERS = [
    *((job(preset, "data.path={}"), "dump.xml") for preset in JOBS if preset not in _OF_TEXT),
    (job("teach", "data.path={}"), "corpus/replacements.npz"),
    (job("adapt", "data.path={}"), "corpus/replacements.npz"),
    (job("classify", "data.test_path={}"), "questions.jsonl"),
    (job("fact_check", "data.path={}"), "corpus/replacements.npz"),
    (job("kgplm_pipeline", "data.eval_path={}"), "notes.txt"),
    (job("kgplm_pipeline", "probe.path={}"), "notes.txt"),
    (job("lama", "baseline={}"), "kgplm"),
    (job("rank", "data.answers={}"), "corpus/replacements.npz"),
    (job("pararel", "data.templates={}"), "notes.txt"),
    (job("fact_check", "data.labelled={}"), "notes.txt"),
    (job("fact_check", "data.corpus={}"), "corpus/replacements.npz"),
    (job("ask", "data.documents={}"), "corpus/replacements.npz"),
    (job("teach", "earlier.path={}"), "corpus/replacements.npz"),
    (job("lama", "ranking.vocabulary={}"), "corpus/replacements.npz"),
    (job("mrqa_combine", "data.eval_path={}"), "labels.csv"),
    (job("gpt_finetune", "data.eval_path={}"), "questions.jsonl"),
    (build("wikipedia {}"), "questions.jsonl"),
    (build("wikipedia dump.xml --wikidata {}"), "corpus/replacements.npz"),
    (build("text {}"), "corpus/replacements.npz"),
    (build("text notes.txt --names {}"), "questions.jsonl"),
    ("data_prep show {}", "kgplm"),
    ("compare {}", "corpus"),
    ("plan --config=wklm --config.model.name=kgplm/export --config.data.path={}", "dump.xml"),
]

TABLE = [
    *(row for preset in JOBS for row in for_each_job(preset)),
    *(
        (command.format(file), file)
        for command, wrong_kind in READERS
        for file in ("missing.jsonl", "empty.txt", "empty-folder", "cut.jsonl.gz", wrong_kind)
    ),
    # Presets, keys and flags.
    ("main", "Give both --config and --workdir"),
    (job("kgplm_pipline"), "Did you mean kgplm_pipeline?"),
    (job("configs/kgplm_twotower.py"), "Did you mean kgplm_two_tower?"),
    (job("notes.txt"), "A preset has a get_config()"),
    (job("kgplm_pipeline", "train.step=3"), "no key train.step. Did you mean train.steps?"),
    (job("kgplm_pipeline", "batch_size=3"), "Did you mean train.batch_size?"),
    (job("kgplm_pipeline", "job=lama"), "has no key job"),
    (job("lama") + " --steps=3", "--steps is not a flag"),
    (job("lama") + " --config.baseline", "has no value"),
    (job("gpt_finetune", "data.task=sst3"), "Did you mean sst2?"),
    (job("gpt_finetune", "data.label=lable"), "labels.csv, line 1: there is no `lable`"),
    (job("gpt_label", "data.path=choices.csv data.columns=a data.label=mood"), "no `mood`"),
    ("plan --config=gpt_label --tokens=1e9", "a preset that trains"),
    ("plan --config=kgplm_pipline", "Did you mean kgplm_pipeline?"),
    ("data_prep wikipdia dump.xml --out=out", "wikipedia"),
    ("fetch lamma", "lama"),
    # Values.
    (job("kgplm_pipeline", "train.batch_size=0"), "batch_size cannot be '0'. Expected int >= 1"),
    (job("kgplm_pipeline", "train.steps=many"), "train.steps cannot be 'many'"),
    (job("kgplm_pipeline", "train.learning_rate=nan"), "train.learning_rate cannot be 'nan'"),
    (job("kgplm_pipeline", "objective.mask_ratio=15"), "objective.mask_ratio cannot be '15'"),
    (job("kgplm_pipeline", "objective.scheme=tower"), "Use one of: pipeline, two_tower"),
    (job("kgplm_pipeline", "objective.mask_ratio=0 objective.discriminator_weight=0"), "no loss"),
    (job("kgplm_pipeline", "mesh.fsdp=3"), "mesh.fsdp is 3"),
    (job("kgplm_pipeline", "model.attention=fused"), "needs an NVIDIA GPU"),
    (job("kgplm_pipeline", "model.attention=splash"), "needs a TPU"),
    (job("kgplm_pipeline", "mesh.process=1"), "raise mesh.processes"),
    (job("kgplm_pipeline", "mesh.processes=2 mesh.process=0"), "set it to HOST:PORT"),
    (job("lama", "data.uhn=perhaps"), "data.uhn cannot be 'perhaps'"),
    (job("fact_check", "threshold=50"), "threshold cannot be '50'"),
    (job("mrqa_combine", "grid.batch_sizes=16;32"), "grid.batch_sizes cannot be"),
    (job("answer", "reading.question_length=40"), "leaves no room for the context"),
    (job("gpt_pretrain", "model.width=64"), "Leave out either"),
    (job("gpt_pretrain", "model.name= model.width=64 model.heads=5"), "a divisor"),
    (job("gpt_finetune", "objective.lm_weight=-1"), "lm_weight cannot be '-1'"),
    (job("gpt_zero_shot", "data.task=rte"), "no zero-shot form"),
    (build("text notes.txt --length=long"), "--length: 'long' will not do"),
    (build("text notes.txt --validation-share=5"), "--validation-share: '5' will not do"),
    ("plan --config=wklm --tokens=1e9 --mfu=400", "--mfu cannot be 400"),
    ("plan --config=wklm --tokens=1e9 --slice=v9-8", "v9-8"),
    ("demo --workdir=out --steps=few", "few"),
    # Lengths, heads and tokenizers that do not fit the model.
    (job("kgplm_pipeline", "data.path=long"), "Build it again with --length 32"),
    (job("gpt_pretrain", "data.path=long"), "Build it again with --length 32"),
    (job("mrqa_combine", "reading.length=512"), "reading.length is 512"),
    (job("mrqa_combine", "grid.run=true"), "grid.lengths is 384"),
    (job("answer", "reading.length=512"), "reading.length is 512"),
    (job("gpt_finetune", "data.length=512"), "data.length is 512"),
    (job("gpt_label", "data.length=512"), "data.length is 512"),
    (job("gpt_zero_shot", "data.length=512"), "data.length is 512"),
    (job("kgplm_pipeline", "data.path=other-words"), "again with --tokenizer kgplm/export"),
    (job("gpt_pretrain", "data.path=other-words"), "again with --tokenizer gpt_pretrain/export"),
    (job("answer", "model.name=kgplm/export"), "has no answer head"),
    (job("lama", "model.name=qa/export"), "Use a masked language model"),
    (job("fact_check", "model.name=qa/export"), "Use a masked language model"),
    (job("fact_check", "model.name=qa/export method=discriminator"), "no discriminator"),
    (job("label", "model.name=kgplm/export"), "Name the export/ of a classify run"),
    (job("gpt_label", "model.name=gpt_pretrain/export"), "is not fine-tuned"),
    (build("text notes.txt") + " --tokenizer=nobody/nothing", "of nobody/nothing"),
    # Files that are cut off or too new, and folders that are taken.
    (build("wikipedia cut.xml.bz2"), "--allow-truncated"),
    (job("answer", "data.path=cut-squad.json"), "not a whole SQuAD file"),
    (job("answer", "data.path=cut-line.jsonl"), "cut-line.jsonl, line 2"),
    (job("kgplm_pipeline", "data.path=cut-corpus"), "cut-corpus is damaged"),
    ("data_prep show cut-corpus", "cut-corpus is damaged"),
    (job("kgplm_pipeline", "data.path=newer-corpus"), "corpus format 2"),
    ("data_prep show newer-corpus", "corpus format 2"),
    ("compare newer", "newer format"),
    (build("text notes.txt", out="corpus"), "--overwrite"),
    (build("text notes.txt", out="facts"), "facts"),
    ("fetch lama --out=corpus --url=http://127.0.0.1:1", "already holds something else"),
]


def changed(file, **fields):
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))


def halved(content):
    return content[: len(content) // 2]


@pytest.fixture(scope="module")
def desk(tmp_path_factory, sample_corpus):
    """A user's folder, with good files and bad ones."""
    desk = shutil.copytree(RELEASED, tmp_path_factory.mktemp("mistakes") / "desk")
    questions = (desk / "questions.jsonl").read_bytes()
    for name, content in {
        "dump.xml": samples.SAMPLE.read_bytes(),
        "notes.txt": b"Orla was born in Oslo.",
        "text.txt": b"Orla was born in Oslo. " * 200,
        "choices.csv": b"question,A,B,answer\nOrla was born in,Oslo,Cairo,A",
        "births.csv": b"subject,relation,object\nOrla,born,bor\nTobin,born,in",
        "born.txt": b"[X] was born in [Y].\n[X] is from [Y].",
        "empty.txt": b"",
        "cut.jsonl.gz": halved(gzip.compress(questions)),
        "cut.xml.bz2": halved(bz2.compress(samples.SAMPLE.read_bytes())),
        "cut-line.jsonl": questions[: questions.index(b"\n") + 20],
        "cut-squad.json": b'{"data": [{"paragraphs": [{"context": "Or',
    }.items():
        (desk / name).write_bytes(content)
    shutil.copytree(samples.FACTS, desk / "facts")
    shutil.copytree(sample_corpus, desk / "other-words")
    for name in ("empty-folder", "in-use"):
        (desk / name).mkdir()
    changed(shutil.copytree(desk / "kgplm", desk / "newer") / "config.json", format_version=2)
    changed(
        shutil.copytree(desk / "corpus", desk / "newer-corpus") / "corpus.json", format_version=2
    )
    (shutil.copytree(desk / "corpus", desk / "cut-corpus") / "replacements.npz").write_text("")
    words = f"--tokenizer={desk}/corpus/tokenizer"
    data_prep.main(["text", f"{desk}/notes.txt", f"--out={desk}/long", words, "--workers=1"])

    for model in set(MODELS.values()):
        newer, cut, pickled, with_code, small, unknown = (
            shutil.copytree(desk / model / "export", desk / f"{model}-{fault}")
            for fault in ("newer", "cut", "pickled", "with-code", "small", "unknown")
        )
        changed(newer / "config.json", kgplm_format_version=2)
        changed(unknown / "config.json", model_type="deberta-v2")
        changed(small / "config.json", vocab_size=100)
        (cut / "model.safetensors").write_bytes(halved((cut / "model.safetensors").read_bytes()))
        (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
        changed(with_code / "config.json", model_type="own", auto_map={"AutoConfig": "own.Own"})
        (with_code / "own.py").write_text("open('its-code-ran', 'w').close()")
    hub.model_file("distilroberta-base", "config.json")  # the demo reads it, offline
    with filelock.FileLock(desk / "in-use" / ".lock"):
        yield desk


@pytest.fixture
def at_desk(desk, monkeypatch):
    """Offline. Afterwards the desk is as it was, but for `out`, which holds no result."""

    def files():
        found = (Path(folder, name) for folder, _, names in os.walk(desk) for name in names)
        return {file: file.stat().st_mtime_ns for file in found if file.name != ".lock"}

    monkeypatch.chdir(desk)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    before = files()
    yield
    left = {path.name for path in desk.glob("out/*")}
    shutil.rmtree(desk / "out", ignore_errors=True)
    assert not left & {"results.json", "metrics.jsonl", "export", "corpus.json"}
    assert files() == before


def last_line(command, capsys):
    program, *arguments = shlex.split(command)
    with pytest.raises(SystemExit) as stop:
        PROGRAMS[program].main(arguments)
    assert stop.value.code
    if isinstance(stop.value.code, int):
        return capsys.readouterr().err.splitlines()[-1]
    assert "\n" not in stop.value.code
    return stop.value.code


def test_the_table_has_every_job():
    assert {type(presets.load(name)) for name in JOBS} == set(presets.JOBS.values())


@pytest.mark.parametrize(("command", "message"), TABLE)
def test_a_mistake_ends_in_one_line(at_desk, capsys, command, message):
    line = last_line(command, capsys)
    assert "error: " in line
    assert message in line


@pytest.mark.parametrize(
    ("command", "during"),
    [
        *((job(preset), "kgplm_jax.huggingface.weights.load") for preset in JOBS),
        (build("text notes.txt"), "data_prep.common.tokenizer.load"),
        (build("wikipedia dump.xml"), "data_prep.common.tokenizer.load"),
        ("demo --workdir=out", "data_prep.common.tokenizer.load"),
        ("fetch lama --out=out --url=http://127.0.0.1:1", "kgplm_jax.download.into"),
    ],
)
def test_ctrl_c_ends_in_one_word_and_frees_the_folder(
    at_desk, capsys, monkeypatch, command, during
):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(during, interrupt)
    assert [last_line(command, capsys) for _ in range(2)] == ["interrupted"] * 2


@pytest.mark.parametrize(
    ("module", "command"),
    [
        ("kgplm_jax.main", job("kgplm_pipeline", workdir="out/run")),
        ("data_prep", build("text notes.txt", out="out/corpus")),
        ("kgplm_jax.fetch", "fetch lama --out=out/lama --url=http://127.0.0.1:1"),
    ],
)
def test_a_read_only_folder_is_named_before_jax_loads(at_desk, module, command):
    Path("out").mkdir(0o555)
    like_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    python = [*like_a_user, sys.executable, "-X", "importtime", "-m", module]
    done = subprocess.run([*python, *shlex.split(command)[1:]], capture_output=True, text=True)
    line = done.stderr.splitlines()[-1]
    assert done.returncode == 1 and line.startswith("error: ")
    assert "out/" in line and "permissions" in line
    assert "Traceback" not in done.stderr and " jax\n" not in done.stderr
