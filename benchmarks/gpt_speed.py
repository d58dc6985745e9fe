"""GPT's fine-tuning step on the same batches: ours against PyTorch's.

PyTorch pads each batch to its longest example, projects the vocabulary at real tokens only, and
has fused AdamW. Both sides use dropout and clip the gradient. Neither's first steps are timed.
"""

import argparse

import jax
import numpy as np
import torch
import transformers
from torch.nn import functional

from benchmarks.turns import Clock
from kgplm_jax import presets
from kgplm_jax.classification import datasets, training, transformations
from kgplm_jax.classification.tasks import spec_of
from kgplm_jax.classification.transformations import EncodedSet
from kgplm_jax.huggingface import configs, weights
from kgplm_jax.huggingface.family import DECODER
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models.heads import CausalLM
from kgplm_jax.training.setup import Devices


class PyTorch:
    def __init__(self, config, tuned, inputs):
        stock = configs.to_transformers(tuned.config)
        self.model = transformers.AutoModelForSequenceClassification.from_config(stock)
        self.model.train().to("cuda" if jax.default_backend() == "gpu" else "cpu")
        self.adamw = torch.optim.AdamW(self.model.parameters(), 1e-5, fused=True)
        self.inputs, self.lm_weight = inputs, config.objective.lm_weight

    def train(self, batches):
        device = self.model.device
        for numbers in batches:
            texts = [torch.tensor(self.inputs.sequences(number)[0]) for number in numbers]
            labels = torch.tensor([int(self.inputs[number].label[0]) for number in numbers])
            tokens = torch.nn.utils.rnn.pad_sequence(texts, batch_first=True).to(device)
            last = torch.tensor([len(text) - 1 for text in texts], device=device)
            predicts = torch.arange(tokens.shape[1], device=device) < last[:, None]
            with torch.autocast("cuda", torch.bfloat16, enabled=device.type == "cuda"):
                hidden = self.model.transformer(tokens).last_hidden_state
                scores = self.model.score(functional.dropout(hidden[range(len(texts)), last], 0.1))
                logits = hidden[predicts] @ self.model.transformer.tokens_embed.weight.T
                lm = functional.cross_entropy(
                    logits, tokens.roll(-1, 1)[predicts], reduction="none"
                )
                lm = (lm / last.repeat_interleave(last)).sum() / len(texts)
                loss = functional.cross_entropy(scores, labels.to(device)) + self.lm_weight * lm
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
            self.adamw.step()
            self.adamw.zero_grad()
        assert loss.isfinite()


class Ours:
    def __init__(self, config, source, tuned, spec, inputs):
        data = transformations.LabelledTrainingSet.of(tuned, spec, inputs)
        work = training.workload(config, data, Devices.current(config))
        model = weights.load(source, kind=CausalLM)
        model = training.with_new_weights(model, work.model_shapes(), config.seed)
        self.trainer, self.state, self.pack = work.trainer, work.start(lambda: model), work.pack
        self.inputs = inputs

    def rows(self, numbers):
        return self.pack([self.inputs[number] for number in numbers])

    def train(self, batches):
        for numbers in batches:
            batch = jax.tree.map(lambda *rows: np.stack(rows), *self.rows(numbers))
            self.state, report = self.trainer.train(self.state, self.trainer.place(batch))
        assert np.isfinite(report.gradient_norm)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpt_speed", description=__doc__)
    parser.add_argument("data", help="SST-2's train.tsv")
    parser.add_argument("--steps", type=int, default=3, help="in a turn")
    parser.add_argument("--turns", type=int, default=4)
    flags = parser.parse_args()
    config = presets.load("gpt_finetune", {"data.task": "sst2"})
    spec, examples = datasets.read_training(flags.data, spec_of(config.data))
    source = Pretrained.find(config.model.name, DECODER)
    tuned = transformations.for_task(source, spec)
    inputs = EncodedSet(examples.items, spec, tuned, source.sizes.max_length)
    ours, theirs = Ours(config, source, tuned, spec, inputs), PyTorch(config, tuned, inputs)

    shape = flags.turns, flags.steps, config.train.batch_size
    turns, clock = np.random.default_rng(1).choice(len(inputs), shape, replace=False), Clock()
    shapes = {len(ours.rows(numbers)): numbers for turn in turns for numbers in turn}
    ours.train(shapes.values()), theirs.train(shapes.values())
    for batches in turns:
        clock("ours", ours.train, batches)
        clock("PyTorch", theirs.train, batches)
        print(clock, flush=True)
    lengths = inputs.lengths[turns]
    print(f"PyTorch's batches are {lengths.mean() / lengths.max(-1).mean():.0%} real tokens")
    print(clock.verdict())


if __name__ == "__main__":
    main()
