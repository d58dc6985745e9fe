"""Which programs each job compiles, and with which options."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import pytest

import kgplm_jax
from kgplm_jax.distributed import compilation

SMALL = Path(__file__).parents[1] / "format_1"
SOURCE = Path(kgplm_jax.__file__).parent

# Runs jobs with the shapes of an accelerator, and prints the programs that each one compiles. Our
# options are replaced by a mark, so a program without it would be autotuned on a GPU.
COUNTING = """
import json, sys, jax, kgplm_jax
from jax._src import compiler
from kgplm_jax.distributed import compilation
from kgplm_jax.inference import batching
from kgplm_jax.training import trainer

def record(backend, module, devices, options, *more, **named):
    name = str(module.operation.attributes["sym_name"]).strip('"')
    programs.append(name if options.env_option_overrides else f"unmarked {name}")
    return compile(backend, module, devices, options, *more, **named)

compile, compiler.compile_or_get_cached = compiler.compile_or_get_cached, record
compilation.options = lambda name, *_: {"xla_embed_ir_in_executable": False} if name else {}
batching.is_on_cpu = lambda: False
found = {}
for name, (preset, settings) in json.loads(sys.argv[1]).items():
    programs = found[name] = []
    if name != "sweep":
        jax.clear_caches(), trainer._compiling.cache_clear()
    kgplm_jax.run(preset, name, settings)
print(json.dumps(found))
"""
MOST = {"kgplm_pipeline": 9, "sweep": 1, "wklm": 5, "adapt": 4, "teach": 16, "ask": 6, "lama": 5}
MOST |= {"rank": 5, "fact_check": 8, "classify": 5, "label": 1, "squad2": 4, "answer": 1}
MOST |= {"gpt_pretrain": 4, "gpt_finetune": 3, "gpt_zero_shot": 1}


@pytest.mark.slow
def test_each_job_compiles_few_programs_and_all_with_our_options(
    tiny_model, tiny_gpt, sample_corpus, tmp_path
):
    def job(preset, path, model=tiny_model, **more):
        settings = {key.replace("__", "."): str(value) for key, value in more.items()}
        return preset, {"model.name": str(model), "data.path": str(path), **settings}

    (tmp_path / "claims.txt").write_text("Ann Berg was born in Oslo.\nBo Li is a painter.\n")
    (tmp_path / "moods.tsv").write_text("sentence\tlabel\na fine film\t1\na dull one\t0\n")
    facts, documents, labels = (
        kgplm_jax.SAMPLE_FACTS,
        kgplm_jax.SAMPLE_DOCUMENTS,
        SMALL / "labels.csv",
    )
    short, task = {"train__steps": 2, "train__batch_size": 4}, {"data__task": "classification"}
    questions = SMALL / "questions.jsonl"
    jobs = {
        "kgplm_pipeline": job("kgplm_pipeline", sample_corpus, probe__path=facts, **short),
        "sweep": job(
            "kgplm_pipeline",
            sample_corpus,
            **short | {"train__steps": 3, "train__learning_rate": 0.01, "seed": 7},
        ),
        "wklm": job("wklm", sample_corpus, **short),
        "adapt": job("adapt", documents, **short),
        "teach": job("teach", documents, writer__name="", **short),
        "ask": job("ask", kgplm_jax.SAMPLE_QUESTIONS, "teach/export"),
        "lama": job("lama", facts),
        "rank": job("rank", facts, data__sample=3),
        "fact_check": job("fact_check", "claims.txt"),
        "classify": job("classify", labels, data__eval_path=labels, **short, **task),
        "label": job("label", labels, "classify/export"),
        "squad2": job("squad2", questions, reading__length=96, data__eval_path=questions, **short),
        "answer": job("answer", questions, "squad2/export"),
        "gpt_pretrain": job(
            "gpt_pretrain", sample_corpus, "", model__width=16, model__depth=1, **short
        ),
        "gpt_finetune": job("gpt_finetune", labels, tiny_gpt, **short, **task),
        "gpt_zero_shot": job("gpt_zero_shot", "moods.tsv", tiny_gpt, data__task="sst2"),
    }
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "1", "PYTHONPATH": str(SOURCE.parent)}
    environment["JAX_COMPILATION_CACHE_DIR"] = jax.config.jax_compilation_cache_dir
    command = [sys.executable, "-c", COUNTING, json.dumps(jobs)]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    found = json.loads(printed.splitlines()[-1])
    assert not [(job, x) for job, own in found.items() for x in own if x.startswith("unmarked")]
    assert {job: own for job, own in found.items() if len(own) > MOST[job]} == {}
    # The step that was compiled ahead is the one that runs, also for another rate, length and seed.
    assert found["kgplm_pipeline"].count("jit_train") == 1 and "jit_train" not in found["sweep"]


def test_only_a_long_step_is_autotuned_and_the_users_flags_win(monkeypatch, tmp_path):
    monkeypatch.setenv("XLA_FLAGS", "")
    quick, long = (compilation.options("cuda", is_long) for is_long in (False, True))
    assert quick["xla_gpu_enable_triton_gemm"] is long["xla_gpu_enable_triton_gemm"] is False
    assert quick["xla_gpu_autotune_level"] == 0 and "xla_gpu_autotune_level" not in long
    assert compilation.options("cpu") == compilation.options("tpu") == {}

    flags = "--xla_gpu_autotune_level=4  --xla_gpu_enable_triton_gemm"
    (tmp_path / "flags").write_text(flags)
    for value in (flags, str(tmp_path / "flags")):
        monkeypatch.setenv("XLA_FLAGS", value)
        left_out = quick.keys() - compilation.options("gpu").keys()
        assert left_out == {"xla_gpu_autotune_level", "xla_gpu_enable_triton_gemm"}


def test_a_program_with_options_can_be_called_inside_another(monkeypatch):
    marked = {"xla_embed_ir_in_executable": False}
    monkeypatch.setattr(compilation, "options", lambda platform: marked if platform else {})
    double = compilation.jit(lambda x: 2 * x)
    assert double(1) == jax.jit(lambda: double(1))() == jax.grad(double)(1.0) == 2


def test_pallas_is_named_only_among_the_kernels():
    users = {file.parent for file in SOURCE.rglob("*.py") if "pallas" in file.read_text("utf-8")}
    assert users == {SOURCE / "models" / "kernels"}
