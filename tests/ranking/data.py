"""A small, model-written data set in BEAR's layout."""

import json

TEMPLATES = ["[X] was born in [Y].", "[Y] is the city of [X].", "the name of [X] is [Y]"]
ANSWERS = ["Rome", "Oslo", "New York", "ulaanbaatar"]
FACTS = [("Ann", "Oslo"), ("bo Karsk", "New York"), ("Cy", "Rome"), ("Di", "Oslo")]


def save_bear(folder, listed=True):
    folder.mkdir(parents=True)
    about = {"templates": TEMPLATES} | ({"answer_space_labels": ANSWERS} if listed else {})
    (folder / "metadata_relations.json").write_text(json.dumps({"P19": about}))
    rows = [
        {"sub_label": subject, "obj_label": answer} | {"answer_idx": ANSWERS.index(answer)}
        for subject, answer in FACTS
    ]
    (folder / "P19.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder
