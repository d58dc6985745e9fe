"""The models and files that both sides are given, made from real data."""

import gzip
import itertools
import json
from pathlib import Path

from data_prep.common.files import write_jsonl

# The number of examples in the small and in the large input of each job.
SIZES = {
    "fill": (1, 100),
    "probe": (10, 1000),
    "answer": (1, 100),
    "label": (1, 300),
    "classify": (32, 320),
    "first_step": (64,),
}
# A GPU needs more, or only the start would be timed.
GPU_SIZES = SIZES | {"probe": (10, 10_000), "label": (1, 20_000), "classify": (32, 4000)}


def write(data: Path, model: str, folder: Path, sizes_by_job: dict) -> None:
    """Fine-tuned models get random heads, which cost the same time as trained ones."""
    import transformers

    import kgplm_jax
    from data_prep.facts.files import read_facts

    relations = _lines(data / "domain/scierc/train.jsonl.gz")
    texts = [{"text": each["text"], "label": each["label"]} for each in relations]
    unseen = read_facts(data / "small-wikipedia/unseen").distinct()[::4]
    unseen += read_facts(data / "larger-wikipedia/seen").distinct()  # a repeated one is asked once
    facts = [{"sentence": fact.question, "answer": fact.object} for fact in unseen]
    articles = json.loads(gzip.decompress((data / "squad/dev-v1.1.json.gz").read_bytes()))["data"]
    paragraphs = [each for article in articles for each in article["paragraphs"]][::10]
    questions = [{"question": p["qas"][0]["question"], "context": p["context"]} for p in paragraphs]
    examples = {"fill": facts, "probe": facts, "answer": questions, "label": texts}
    examples |= {"classify": texts, "first_step": [{"text": each["context"]} for each in questions]}
    for job, sizes in sizes_by_job.items():
        for size in sizes:
            repeated = itertools.islice(itertools.cycle(examples[job]), size)
            write_jsonl(folder / f"{job}-{size}.jsonl", list(repeated))

    text, options = folder / "first_step-64.jsonl", {"length": 128, "validation_share": 0}
    kgplm_jax.build_corpus(text, folder / "corpus", tokenizer=model, **options)
    classes = dict(enumerate(sorted({each["label"] for each in texts})))
    for name, made in {
        "answer": transformers.AutoModelForQuestionAnswering.from_pretrained(model),
        "label": transformers.AutoModelForSequenceClassification.from_pretrained(
            model, id2label=classes
        ),
    }.items():
        made.save_pretrained(folder / name)
        transformers.AutoTokenizer.from_pretrained(model).save_pretrained(folder / name)


def _lines(file: Path) -> list[dict]:
    return list(map(json.loads, gzip.decompress(file.read_bytes()).splitlines()))
