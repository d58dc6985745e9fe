"""The model-written sample data that comes with the package."""

from pathlib import Path

SAMPLE = Path(__file__).parents[1] / "demo" / "sample.xml"
FACTS = SAMPLE.with_name("facts")
DOCUMENTS = SAMPLE.with_name("documents")
QUESTIONS = SAMPLE.with_name("*taught.jsonl")  # the sets `taught` and `untaught`
