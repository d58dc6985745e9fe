"""The model-written English text and facts that ship with the package.

What measures forgetting is never replayed: the files share no sentence and no fact.
"""

from pathlib import Path

_FOLDER = Path(__file__).with_name("data")

REPLAYED_TEXT = _FOLDER / "general.txt"
REQUESTS = _FOLDER / "requests.txt"  # to a chat model, whose own replies are replayed
HELD_OUT_TEXT = _FOLDER / "held_out.txt"
COMMON_FACTS = _FOLDER / "common_facts.jsonl"

TEXT_SET, FACTS_SET = "general_text", COMMON_FACTS.stem  # their names in the results


def sentences(file: Path) -> list[str]:
    return file.read_text("utf-8").splitlines()
