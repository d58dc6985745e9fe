"""Each job through our Python interface: `ours.py JOB MODEL FILE`."""

import json
import sys
from pathlib import Path

import kgplm_jax

job, name, file = sys.argv[1:]
rows = list(map(json.loads, Path(file).read_text().splitlines()))
model = kgplm_jax.load(name)
if job == "probe":
    print(model.probe(file).results)
elif job == "fill":
    print([model.fill(row["sentence"]) for row in rows])
elif job == "answer":
    print([model.answer(row["question"], row["context"]) for row in rows])
else:
    print([model.label(row["text"]) for row in rows])
