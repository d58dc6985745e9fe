"""Reads what is to be checked: sentences, which may have labels, or facts. Does not import JAX."""

from data_prep import tables
from data_prep.common import paths
from data_prep.common.errors import UserError
from data_prep.facts import files as facts
from data_prep.facts.fact import Facts, tidy
from data_prep.facts.false_answers import falsify
from data_prep.tables import Row, Table
from data_prep.tables.files import find, warn_left_out

_ENDINGS = (".txt", *tables.ENDINGS)
_EXAMPLE = '{"text": "Dante was born in Florence."}'
_COLUMNS = ("text", "sentence", "claim", "statement", "texts", "sentences", "claims", "statements")
_FACTS_HINT = " A table of facts needs rows under the header subject,relation,object."
_LABEL_COLUMNS = ("label", "true", "istrue", "truth", "correct", "verdict")
_TRUE = "true t 1 1.0 yes y correct supports supported"
_FALSE = "false f 0 0.0 no n incorrect wrong refutes refuted"
_IS_FALSE = dict.fromkeys(_TRUE.split(), False) | dict.fromkeys(_FALSE.split(), True)

Texts = dict[str, dict[str, str]]  # {file: {place: sentence}}, with "" for a row that has no text


def read(path: str) -> tuple[Facts | None, Texts]:
    """Returns either facts or sentences, whichever the files hold."""
    files, unread = find(path, _ENDINGS)
    files = [file for file in files if not (file.in_folder and facts.is_word_list(file.path))]
    others = [file for file in files if not facts.holds_facts(file)]
    found = {file.path: _sentences(file) for file in others}
    with_sentences = [file for file, texts in found.items() if any(texts.values())]
    if len(others) < len(files):
        if with_sentences:
            raise UserError(
                f"{path} holds both facts and sentences ({with_sentences[0].name}). "
                "Check them in two runs."
            )
        return facts.facts_in(path, files, unread), {}
    facts.warn_unread(unread)
    warn_left_out([f for f in found if f not in with_sentences], "with no sentences")
    if not with_sentences:
        raise UserError(f"{path} holds no sentences. Write one per line.")
    return None, {paths.shown(file): found[file] for file in with_sentences}


def read_labelled(path: str, seed: int) -> dict[str, tuple[str, bool]]:
    """Returns {place: (statement, whether it is false)}. A fact gives a true and a false one."""
    found, texts = read(path)
    if found is None:
        labels = labels_of(path, texts, are_required=True)
        return {
            at: (text, labels[at]) for own in texts.values() for at, text in own.items() if text
        }
    pairs = (pair for own in found.sets.values() for pair in falsify(own, seed) if pair[1])
    return {
        f"{path}, {'false' if is_false else 'true'} statement {number}": (fact.statement, is_false)
        for number, pair in enumerate(pairs, 1)
        for fact, is_false in zip(pair, (False, True), strict=True)
        if fact
    }


def labels_of(path: str, texts: Texts, are_required: bool = False) -> dict[str, bool]:
    """Returns whether the sentence at each place is labelled false, where it has a label."""
    labels = {}
    for file in find(path, _ENDINGS)[0]:
        own = texts.get(paths.shown(file.path), {})
        rows = dict(file.rows(file.header(_COLUMNS), _EXAMPLE)) if own else {}
        for place in filter(own.get, own):
            row = rows.get(place, {})
            label = str(next((row[key] for key in _LABEL_COLUMNS if key in row), "")).strip()
            if label.lower() in _IS_FALSE:
                labels[place] = _IS_FALSE[label.lower()]
            elif are_required:
                found = f"the label is {label[:40]!r}" if label else "there is no label"
                raise UserError(f"{place}: {found}. Write true or false in a column `label`.")
    return labels


def _sentences(file: Table) -> dict[str, str]:
    if file.in_folder and not file.is_grid and not file.first(_COLUMNS, _EXAMPLE).keys() & _COLUMNS:
        return {}
    rows = file.rows_or_lines(_COLUMNS, _EXAMPLE, _FACTS_HINT)
    return {place: _text(row, place) for place, row in rows}


def _text(row: Row, place: str) -> str:
    text = next((row[name] for name in _COLUMNS if name in row), ...)
    if not isinstance(text, str | None):
        raise UserError(f"{place}: there is no text. Write one object a line: {_EXAMPLE}")
    return tidy(text or "")
