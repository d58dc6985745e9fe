"""The step, compiled from shapes: for this machine's devices, and for a TPU slice."""

import importlib.util
import math
import re
import subprocess
import sys

import jax
import pytest

from kgplm_jax import presets
from kgplm_jax.architecture import Architecture
from kgplm_jax.config import Objective
from kgplm_jax.device import Chip
from kgplm_jax.plan import compiling, program
from kgplm_jax.plan.__main__ import describe, main
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.tasks.kgplm import KgPLMTask
from tests.runs import mistake

HAS_LIBTPU = importlib.util.find_spec("libtpu") is not None

# With this many rows, a whole hidden state is larger than any weight, and whole logits more so.
ROWS = 128
WHOLE_HIDDEN_STATE = ROWS * 512 * 768


@pytest.mark.slow
@pytest.mark.parametrize("fsdp", [2, 4])
def test_no_whole_activation_or_logit_is_gathered(fsdp):
    source = Pretrained.find("roberta-base")
    source.config.num_hidden_layers = 2
    settings = {"mesh.fsdp": fsdp, "train.batch_size": ROWS - 1, "train.accumulation": 1}
    config = presets.load("kgplm_pipeline", settings | {"model.dtype": "bfloat16"})
    chip = Chip("cpu", "TPU v5 lite", 16 * 10**9)
    plan = compiling.plan(config, source, 100 * (ROWS - 1) * 512, jax.devices(), chip)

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


def test_the_verdict_and_the_time():
    plan = compiling.Plan("", 36_000, 0, 19.7e12, 10**10, 5 * 10**9, [])
    shown = describe(plan, Chip("tpu", "TPU v5 lite", 16 * 10**9), mfu=50)
    assert "15.00 GB a device" in shown
    assert "of 16: fits." in shown
    assert "2.0 hours, if they run at 50% of 197 TFLOP/s" in shown
    assert "does not fit" in describe(plan, Chip("gpu", "Tesla T4", 12 * 10**9), mfu=50)


def test_flops_of_roberta_base_at_512_tokens():
    def millions(**objective):
        return KgPLMTask(Objective(**objective)).flops(Architecture(), 512) / 1e6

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
        (["--tokens=0"], "Give either"),
        (["--tokens=1e9", "--mfu=0.4"], "a percentage"),
        (["--tokens=1e9", "--config=lama"], "cannot be planned"),
        (["--tokens=1e9", "--config.mesh.fsp=4"], "Did you mean mesh.fsdp?"),
        *[(["--tokens=1e9", "--slice=V5LitePod-16"], "needs the TPU compiler")] * (not HAS_LIBTPU),
    ],
)
def test_a_mistake_ends_in_one_line(flags, message):
    assert message in mistake(["--config=kgplm_pipeline", *flags], main)
