"""Each job as a user of `transformers` writes it: `peer.py JOB MODEL FILE OUT BATCH_SIZE`."""

import json
import re
import sys
from pathlib import Path

import torch
import transformers

# `Trainer` finds a GPU by itself. It then gets bfloat16 where ours has it.
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BFLOAT16 = DEVICE == "cuda" and torch.cuda.get_device_capability()[0] >= 8


def fill(model, rows, out, batch):
    pipeline = transformers.pipeline("fill-mask", model, device=DEVICE)
    return [pipeline(_masked(row, pipeline.tokenizer, 1)) for row in rows]


@torch.inference_mode()
def probe(model, rows, out, batch):
    """Gives an answer of several tokens that many masks, as we do."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network, right = transformers.AutoModelForMaskedLM.from_pretrained(model).to(DEVICE), []
    answers = [tokenizer.encode(" " + row["answer"], add_special_tokens=False) for row in rows]
    texts = [_masked(row, tokenizer, len(ids)) for row, ids in zip(rows, answers, strict=True)]
    for numbers in _by_length(texts, batch):
        inputs = tokenizer([texts[n] for n in numbers], padding=True, return_tensors="pt")
        inputs = inputs.to(DEVICE)
        best = network(**inputs).logits[inputs["input_ids"] == tokenizer.mask_token_id].argmax(-1)
        parts = best.split([len(answers[n]) for n in numbers])
        right += [own.tolist() == answers[n] for n, own in zip(numbers, parts, strict=True)]
    return right


@torch.inference_mode()
def answer(model, rows, out, batch):
    """`transformers` 5 has no pipeline for this."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForQuestionAnswering.from_pretrained(model).to(DEVICE)
    found = []
    for numbers in _by_length([row["context"] for row in rows], min(batch, 8)):
        pairs = ([rows[n][key] for n in numbers] for key in ("question", "context"))
        inputs = tokenizer(*pairs, padding=True, truncation="only_second", return_tensors="pt")
        output = network(**inputs.to(DEVICE))
        bounds = output.start_logits.argmax(-1), output.end_logits.argmax(-1)
        for tokens, start, end in zip(inputs["input_ids"], *bounds, strict=True):
            found.append(tokenizer.decode(tokens[start : end + 1]))
    return found


def label(model, rows, out, batch):
    pipeline = transformers.pipeline("text-classification", model, device=DEVICE)
    return pipeline(sorted((row["text"] for row in rows), key=len), batch_size=batch)


def classify(model, rows, out, batch):
    """The same steps as ours. Like our job, it leaves a checkpoint and a model."""
    classes = sorted({row["label"] for row in rows})
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(
        model, num_labels=len(classes)
    )
    examples = [{**tokenizer(row["text"]), "label": classes.index(row["label"])} for row in rows]
    arguments = transformers.TrainingArguments(
        out, per_device_train_batch_size=32, learning_rate=3e-5, num_train_epochs=3, bf16=BFLOAT16
    )
    trainer = transformers.Trainer(network, arguments, None, examples, processing_class=tokenizer)
    trainer.train()
    trainer.save_model(f"{out}/export")


def first_step(model, rows, out, batch):
    class Stop(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            print("step 1/", flush=True)

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    transformers.Trainer(
        transformers.AutoModelForMaskedLM.from_pretrained(model),
        transformers.TrainingArguments(out, per_device_train_batch_size=8, bf16=BFLOAT16),
        transformers.DataCollatorForLanguageModeling(tokenizer),
        [tokenizer(row["text"], truncation=True, max_length=128) for row in rows],
        callbacks=[Stop],
    ).train()


def _masked(row, tokenizer, masks):
    return re.sub(r"\[MASK\]", tokenizer.mask_token * masks, row["sentence"])


def _by_length(texts, batch):
    order = sorted(range(len(texts)), key=lambda n: len(texts[n]))
    return [order[start : start + batch] for start in range(0, len(order), batch)]


if __name__ == "__main__":
    job, model, file, out, batch = sys.argv[1:]
    rows = list(map(json.loads, Path(file).read_text().splitlines()))
    print(globals()[job](model, rows, out, int(batch)))
