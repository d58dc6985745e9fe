"""Reads reStructuredText with docutils. Sphinx's directives become those that docutils has."""

import re
from pathlib import Path

from data_prep.common import lines
from data_prep.documents import doubts
from data_prep.documents.document import Block
from data_prep.documents.formats import html, others

_DIRECTIVE = re.compile(r"(?m)^( *)\.\. (?:\w+:)?([\w-]+)::(.*)((?:\n\1 +:[\w-]+:(?: .*)?$)*)")
_ROLE = re.compile(r"(?<!\w):(?!su[bp]|math)[\w:-]+:`(?:~(?:\w++\.)*+)?([^`<]++)(<[^`]*+>)?`")
# The label of each directive that holds prose. `{}` is its argument.
_LABELS = dict.fromkeys(
    """function class method attribute data exception property module option envvar describe tab
    tab-item group-tab dropdown card""".split(),  # noqa: SIM905
    "{}",
)
_LABELS |= dict.fromkeys(("glossary", "tabs", "tab-set", "hlist"), "")
_VERSIONS = {"versionadded": "Added in", "versionchanged": "Changed in"}
_VERSIONS |= {"deprecated": "Deprecated since", "versionremoved": "Removed in"}
_SETTINGS = {
    **dict.fromkeys(("file_insertion_enabled", "raw_enabled", "warning_stream"), False),
    "_disable_config": True,
    "report_level": 3,
    "halt_level": 5,
    "syntax_highlight": "none",
}
_ERROR = re.compile(r'(?s)<aside class="system-message".*?</aside>')


def read(path: Path) -> tuple[str, list[Block]]:
    """It includes no other file. Sphinx's roles are read as text, and any error is a doubt."""
    text = _DIRECTIVE.sub(_known, _ROLE.sub(_as_text, lines.whole(path, html.MAX_BYTES)))
    publish = others.extra("docutils.core").publish_parts
    page = publish(text, writer="html5", settings_overrides=_SETTINGS)["html_body"]
    page = re.sub(r'(?s)<span class="problematic".*?</span>', doubts.MARKUP, page)
    page = page.partition('<section class="system-messages">')[0]
    return "", html.blocks(_ERROR.sub(f"<p>{doubts.MARKUP}</p>", page))


def _as_text(role: re.Match[str]) -> str:
    return f"``{role[1].strip()}``"


def _known(found: re.Match[str]) -> str:
    indent, name, argument = found[1], found[2], found[3].strip()
    # Its text must stay as far in as the lines that follow.
    following = re.compile(r"\n+( +)").match(found.string, found.end())
    inner = following[1] if following and following[1] > indent else f"{indent}   "
    if name in ("code-block", "sourcecode"):
        return f"{indent}.. code::"
    if name == "seealso":
        return f"{indent}.. admonition:: See also\n\n{inner}{argument}"
    if name in _VERSIONS:
        version, _, rest = argument.partition(" ")
        label = f"{_VERSIONS[name]} version {version}"
    elif name in _LABELS:
        label, rest = _LABELS[name].format(argument), ""
    else:
        return found[0]
    start = f"admonition:: ``{label}``" if label else "container::"
    return f"{indent}.. {start}\n\n{inner}{rest or '..'}" + "\n" * (not rest)
