"""Reads what is to be checked: sentences, or facts. Does not import JAX."""

from data_prep.common import paths, tables
from data_prep.common.errors import UserError
from kgplm_jax.probing import facts, user_files
from kgplm_jax.probing.user_files import Row, UserFile

_EXAMPLE = '{"text": "Dante was born in Florence."}'
_COLUMNS = ("text", "sentence", "claim", "statement", "texts", "sentences", "claims", "statements")
_FACTS_HINT = " A table of facts needs rows under the header subject,relation,object."

Texts = dict[str, dict[str, str]]  # {file: {place: sentence}}, with "" for a row that has no text


def read(path: str) -> tuple[facts.Facts | None, Texts]:
    """Returns either facts or sentences, whichever the files hold."""
    files, unread = user_files.find(path, (".txt", *facts.ENDINGS))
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
    user_files.warn_left_out([f for f in found if f not in with_sentences], "with no sentences")
    if not with_sentences:
        raise UserError(f"{path} holds no sentences. Write one per line.")
    return None, {paths.shown(file): found[file] for file in with_sentences}


def _sentences(file: UserFile) -> dict[str, str]:
    if file.is_json or file.header(_COLUMNS):
        if file.in_folder and not file.first_row(_COLUMNS, _EXAMPLE).keys() & _COLUMNS:
            return {}
        return {place: _text(row, place) for place, row in file.rows(_COLUMNS, _EXAMPLE)}
    lines = file.only_column("text", _FACTS_HINT) if file.kind in tables.ENDINGS else file.text()
    numbered = enumerate(map(facts.tidy, lines), 1)
    return {f"{file.path}, line {number}": line for number, line in numbered if line}


def _text(row: Row, place: str) -> str:
    text = next((row[name] for name in _COLUMNS if name in row), None)
    if not isinstance(text, str):
        raise UserError(f"{place}: there is no text. Write one object a line: {_EXAMPLE}")
    return facts.tidy(text)
