"""The step, compiled from shapes: for this machine's devices, a GPU and a TPU slice."""

import importlib.util
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import pytest

from kgplm_jax import presets
from kgplm_jax.config import TrainingSettings
from kgplm_jax.distributed import sharding
from kgplm_jax.huggingface import configs
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.jobs import job_class
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.plan import compiling, program
from kgplm_jax.plan.__main__ import describe, main
from kgplm_jax.pretraining.kgplm import KgPLMTask
from kgplm_jax.pretraining.settings import ObjectiveConfig
from kgplm_jax.training.device import DeviceInfo
from kgplm_jax.training.setup import Devices
from tests.runs import mistake

HAS_LIBTPU = importlib.util.find_spec("libtpu") is not None
HAS_CUDA = any(importlib.util.find_spec(f"jax_cuda{major}_plugin") for major in (12, 13))
CUDA_COMPILER = Path(sys.prefix, "cuda")  # where make puts it, out of the other tests' sight
SMALL = Path(__file__).parents[1] / "format_1"

# With this many rows, a whole hidden state is larger than any weight, and whole logits more so.
ROWS = 128
WHOLE_HIDDEN_STATE = ROWS * 512 * 768


@pytest.mark.slow
@pytest.mark.parametrize("fsdp", [2, 4])
def test_no_whole_activation_or_logit_is_gathered(fsdp):
    settings = {"mesh.fsdp": fsdp, "train.batch_size": ROWS - 1, "train.accumulation": 1}
    config = presets.load("kgplm_pipeline", settings | {"model.dtype": "bfloat16"})
    chip = DeviceInfo("cpu", "TPU v5 lite", 16 * 10**9)
    data = job_class(config).training_set(config, tokens=100 * (ROWS - 1) * 512)
    data.source.config.num_hidden_layers = 2
    plan = compiling.plan(config, data, jax.devices(), chip)

    assert {"all-gather", "all-reduce"} <= {each.kind for each in plan.collectives}
    assert not [each for each in plan.collectives if math.prod(each.shape) >= WHOLE_HIDDEN_STATE]
    assert (plan.steps, plan.filler_rows) == (500, 1)
    weights = 4 * (50265 * 768 + 514 * 768 + 2 * 7_087_872 + 2 * 768**2)
    # The weights, two moments and the largest table.
    assert plan.state_bytes == pytest.approx(3 * weights / fsdp + 256e6, rel=0.01)


@pytest.mark.slow
@pytest.mark.skipif(not HAS_LIBTPU, reason="the TPU compiler, libtpu, is not installed")
def test_roberta_base_compiles_for_a_v5e_16_and_fits():
    settings = ["mesh.fsdp=16", f"train.batch_size={ROWS}", "model.attention_dropout=0"]
    command = [sys.executable, "-m", "kgplm_jax.plan", "--config=kgplm_pipeline", "--slice=v5e-16"]
    command += ["--tokens=3e9", "--config.train.accumulation=1"]
    command += [f"--config.{setting}" for setting in settings]
    shown = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert "splash attention" in shown
    assert "of 16: fits." in shown
    largest = re.findall(r"the largest \[(.+)\]", shown)
    assert max(math.prod(map(int, shape.split(","))) for shape in largest) < WHOLE_HIDDEN_STATE


@pytest.mark.slow
def test_the_command_plans_a_corpus_on_this_machine(tiny_model, sample_corpus, capsys):
    settings = [f"model.name={tiny_model}", f"data.path={sample_corpus}", "train.steps=7"]
    main(["--config=wklm", *(f"--config.{setting}" for setting in settings)])
    shown = capsys.readouterr().out
    assert "4 × cpu: float32, plain attention with dropout 0.1, 84 rows of 48" in shown
    assert "all-reduce" in shown
    assert "7 steps" in shown


def with_cuda(command, **variables):
    if not (HAS_CUDA or CUDA_COMPILER.is_dir()):
        pytest.skip("no CUDA compiler is installed")
    paths = os.pathsep.join([str(CUDA_COMPILER), os.environ.get("PYTHONPATH", "")])
    variables |= {"PYTHONPATH": paths, "JAX_ENABLE_COMPILATION_CACHE": "false"}
    return subprocess.check_output(command, text=True, env=os.environ | variables)


@pytest.mark.slow
def test_one_block_of_a_7b_decoder_is_sharded_over_eight_h100s():
    shown = with_cuda([sys.executable, "-m", "benchmarks.gpu_plans", "decoder", "--depth=1"])
    assert "8 × NVIDIA H100 80GB HBM3: bfloat16, fused attention" in shown
    weights = 2 * 152064 * 3584 + 3584 * (3 * 18944 + 2 * 3584 + 2 * 512)
    state = float(re.search(r"\(([\d.]+) of state", shown)[1])
    assert state == pytest.approx(12 * weights / 8e9, rel=0.02) and "of 64: fits." in shown


@pytest.mark.slow
def test_one_block_of_roberta_base_compiles_for_h100s_on_two_hosts(tmp_path):
    source = Pretrained.find("roberta-base")
    source.config.num_hidden_layers = 1
    configs.to_transformers(source.config).save_pretrained(tmp_path / "model")
    source.tokenizer.save_pretrained(tmp_path / "model")
    command = [sys.executable, "-m", "kgplm_jax.plan", "--config=kgplm_pipeline", "--tokens=3e9"]
    command += ["--gpu=H100", "--devices=4", "--hosts=2", f"--config.model.name={tmp_path}/model"]
    dump = f"--xla_dump_to={tmp_path} --xla_dump_hlo_module_re=jit_train"
    shown = with_cuda(command, XLA_FLAGS=dump)

    assert "4 × NVIDIA H100 80GB HBM3: bfloat16, fused attention" in shown
    assert "of 64: fits." in shown
    assert "all-reduce" in shown and "Traffic" in shown
    (file,) = tmp_path.glob("*gpu_after_optimizations.txt")
    entry = file.read_text().partition("\nENTRY")[2]
    for kernel in ("attention_forward", "attention_backward", "norm_backward", "gelu_backward"):
        assert kernel in entry
    # No kernel writes logits or MLP states in float32, and the forward pass keeps no dropout mask.
    kernels = re.findall(r" = (.+?) (?:fusion|custom-call)\((.*)", entry)
    written = " ".join(result for result, _ in kernels)
    forward = " ".join(result for result, rest in kernels if "transpose(jvp" not in rest)
    tokens, masks = "(21,512|10752)", r"(21,77|16\d\d)"  # each GPU has 21 rows
    assert re.search(rf"bf16\[{tokens},3072\]", forward)
    assert re.search(rf"bf16\[{masks},50688\]", forward)
    assert not re.search(rf"f32\[({tokens},3072|{masks},50\d\d\d)\]", written)
    assert not re.search(rf"pred\[{tokens},768\]", forward)
    # One pass over the logits serves the loss and the sampler. The embedding is exchanged once.
    assert [result.count("f32[21,77,99]") for result, _ in kernels].count(4) == 1
    assert [each.shape for each in program.collectives(entry)].count((50265, 768)) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "settings", "expected"),
    [
        ("squad2", {"data.path": SMALL / "questions.jsonl", "reading.length": 96}, "rows of 96"),
        (
            "gpt_finetune",
            {"data.path": SMALL / "labels.csv", "data.task": "classification"},
            "of 64",
        ),
        ("gpt_pretrain", {"model.width": 16, "model.depth": 1}, "64 rows of 48"),
    ],
)
def test_the_other_training_jobs_are_planned_from_their_files(
    preset, settings, expected, tiny_model, tiny_gpt, sample_corpus, capsys
):
    own = {
        "squad2": {"model.name": tiny_model},
        "gpt_finetune": {"model.name": tiny_gpt},
        "gpt_pretrain": {"data.path": sample_corpus},
    }[preset]
    flags = [f"--config.{key}={value}" for key, value in (settings | own).items()]
    main([f"--config={preset}", "--evaluation", "--config.train.steps=3", *flags])
    shown = capsys.readouterr().out
    assert expected in shown and "3 steps" in shown and "Evaluation" in shown


def test_every_preset_that_trains_has_a_workload_without_its_data():
    devices = Devices(sharding.make_mesh(1, jax.devices()[:1]), DeviceInfo("cpu", "cpu", 10**12))
    configs = {name: presets.load(name) for name in presets.shipped()}
    shapes = {}
    for name, config in configs.items():
        if isinstance(config, TrainingSettings):
            data = job_class(config).training_set(config, tokens=1e6)
            data.source.config.num_hidden_layers = 1
            config = job_class(config).resolved(config, data)
            shapes[name] = job_class(config).workload(config, data, devices).setup.shape[:3]
    assert len(shapes) >= 14
    assert shapes["kgplm_pipeline"] == (84, 512, 2)
    assert shapes["teach"] == (88, 128, 1)
    assert shapes["adapt"] == (64, 256, 1)  # as on an accelerator
    assert shapes["squad2"] == (32, 384, 1)
    assert shapes["gpt_pretrain"] == (64, 512, 1)
    assert shapes["gpt_finetune"] == (32, 512, 1)
    assert shapes["classify"] == (16, 512, 1)  # under 2,000 examples


def test_moved_bytes_count_each_kernel_and_each_turn_of_a_loop():
    text = """
%fused (p: f32[100]) -> f32[100] {
  ROOT %inner = f32[100]{0} negate(%p)
}

%body (state: (f32[100])) -> (f32[100]) {
  %state = (f32[100]{0}) parameter(0)
  %x = f32[100]{0} get-tuple-element(%state), index=0
  %y = f32[100]{0} fusion(%x), kind=kLoop, calls=%fused
  ROOT %next = (f32[100]{0}) tuple(%y)
}

ENTRY %main (a: bf16[10,10], table: s32[9999]) -> f32[100] {
  %a = bf16[10,10]{1,0} parameter(0)
  %table = s32[9999]{0} parameter(1)
  %b = (f32[100]{0}, s8[4096]{0}) custom-call(%a, %a, %table), custom_call_target="product"
  ROOT %c = (f32[100]{0}) while(%b), body=%body, backend_config={"known_trip_count":{"n":"3"}}
}
"""
    assert program.moved_bytes(text) == 200 + 400 + 3 * (400 + 400)


def test_the_verdict_and_the_time():
    plan = compiling.Plan("", 36_000, 0, 19.7e12, 10**10, 5 * 10**9, [])
    shown = describe(plan, DeviceInfo("tpu", "TPU v5 lite", 16 * 10**9), mfu=50)
    assert "15.00 GB a device" in shown
    assert "of 16: fits." in shown
    assert "2.0 hours, if they run at 50% of 197 TFLOP/s" in shown
    assert "does not fit" in describe(plan, DeviceInfo("gpu", "Tesla T4", 12 * 10**9), mfu=50)


def test_flops_of_roberta_base_at_512_tokens():
    def millions(**objective):
        return KgPLMTask(ObjectiveConfig(**objective)).flops(Architecture(), 512) / 1e6

    assert millions() == pytest.approx(1173, abs=2)
    assert millions(discriminator_weight=0) == pytest.approx(603, abs=2)


def test_collectives_are_read_in_their_plain_combined_and_asynchronous_forms():
    text = """
      %a = bf16[768,2304]{1,0:T(8,128)(2,1)} all-gather(%x), dimensions={1}
      %b = (f32[768]{0}, f32[]) all-reduce(%y, %z), to_apply=%add
      %c = (s32[8,4]{1,0}, s32[8,4]{1,0}, u32[], u32[]) collective-permute-start(%w)
      %d = s32[8,4]{1,0} collective-permute-done(%c)
      %e = (pred[2]{0}, pred[8]{0}) all-gather-start(%v)
      %f = f32[9]{0} fusion(%all-gather.1), kind=kLoop
    """
    assert program.collectives(text) == [
        ("all-gather", (768, 2304), 768 * 2304 * 2),
        ("all-reduce", (768,), 768 * 4),
        ("all-reduce", (), 4),
        ("collective-permute", (8, 4), 128),
        ("all-gather", (8,), 8),
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--tokens=1e9", "--slice=v5e-17"], "v5e-16"),
        (["--slice=v5e-16"], "Give either"),
        (["--tokens=1e9", "--gpu=h200"], "h100, a100, l4, t4"),
        (["--tokens=1e9", "--gpu=t4", "--slice=v5e-16"], "either --gpu or --slice"),
        (["--tokens=1e9", "--devices=8"], "Add --gpu"),
        (["--tokens=1e9", "--gpu=t4", "--devices=6", "--hosts=4"], "a multiple of --hosts"),
        (["--tokens=1e9", "--gpu=t4", "--hosts=0"], "a multiple of --hosts"),
        (["--tokens=1e9", "--config=squad2", "--config.grid.run=true"], "Plan one of its runs"),
        *[(["--tokens=1e9", "--gpu=t4"], "needs the CUDA compiler")] * (not HAS_CUDA),
        (["--tokens=1e9", "--gpu="], "h100, a100, l4, t4"),
        (["--tokens=1e15"], "2³¹ is the limit"),
        (["--tokens=0"], "Give either"),
        (["--tokens=1e9", "--mfu=0.4"], "a percentage"),
        (["--tokens=1e9", "--config=lama"], "cannot be planned"),
        (["--tokens=1e9", "--config.mesh.fsp=4"], "Did you mean mesh.fsdp?"),
        *[(["--tokens=1e9", "--slice=V5LitePod-16"], "needs the TPU compiler")] * (not HAS_LIBTPU),
    ],
)
def test_a_mistake_ends_in_one_line(flags, message):
    assert message in mistake(["--config=kgplm_pipeline", *flags], main)
