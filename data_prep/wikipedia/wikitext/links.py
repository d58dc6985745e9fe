"""Classifies the target of a wiki link: an article, another kind of page, or hidden."""

import enum
import re
from collections.abc import Mapping
from urllib.parse import unquote

from data_prep.wikipedia.wikitext import editions
from data_prep.wikipedia.wikitext.language_codes import LANGUAGE_CODES

_FILE, _CATEGORY, _OTHER = "6", "14", "other"
_OTHER_NAMESPACES = (
    "media, special, talk, user, wikipedia, wp, project, mediawiki, template, help, portal, "
    "draft, module, mos, user talk, wikipedia talk, project talk, file talk, image talk, "
    "template talk, help talk, category talk, wt"
)
_ENGLISH_NAMESPACES = {"file": _FILE, "image": _FILE, "category": _CATEGORY}
_ENGLISH_NAMESPACES |= dict.fromkeys(_OTHER_NAMESPACES.split(", "), _OTHER)
_OTHER_WIKI = re.compile(
    r"(?:[bcdmnqsvw]|commons|meta|species):(?! )"  # With a space, these start titles too.
    r"|(?:mw|voy|wikt|wiktionary|doi|hdl|arxiv|iarchive|wmf|gutenberg|imdb(?:title|name)"
    r"|wiki(?:books|data|news|quote|source|species|versity|voyage)):",
    re.IGNORECASE,
)
_LANGUAGE = re.compile(r"(?:[a-z]{2,3}(?:-[a-z]+)*|simple) ?:")
_FILE_NAME = re.compile(
    r":.*\.(?:jpe?g|png|svg|gif|tiff?|webp|xcf|og[gav]|webm|mp3|wav|flac|midi?|pdf|djvu|stl)$",
    re.IGNORECASE,
)
_DIRECTION = re.compile(r"[\u200e\u200f\u202a-\u202e]")
_IN_A_WORD = r"[^%#_\s\u200e\u200f\u202a-\u202e]"
_is_plain = re.compile(rf"[0-9A-Za-zА-я]{_IN_A_WORD}*+(?: {_IN_A_WORD}++)*+").fullmatch


class Target(enum.Enum):
    ARTICLE = enum.auto()  # Its text is a span.
    ELSEWHERE = enum.auto()  # Its label is plain text.
    HIDDEN = enum.auto()  # A picture, a category or another language's page.


class Site:
    """The naming rules of one wiki."""

    def __init__(
        self,
        namespaces: Mapping[str, str] | None = None,
        capitalizes: bool = True,
        language: str = "en",
        name: str = "enwiki",
    ):
        self.language = language
        self.name = name  # The site's name in Wikidata's sitelinks.
        own = {name.casefold(): key for name, key in (namespaces or {}).items()}
        listed = _ENGLISH_NAMESPACES | own
        self._namespaces = (
            dict.fromkeys(editions.names(language, "categories"), _CATEGORY)
            | dict.fromkeys(editions.names(language, "namespaces"), _OTHER)
            | listed
        )
        self._capitalizes = capitalizes
        # Dumps do not list namespace aliases. Category aliases mostly differ only in their ending.
        stems = (name[:7] for name, key in listed.items() if key == _CATEGORY)
        self._category = re.compile(rf"(?i)(?:{'|'.join(map(re.escape, stems))})\w*:\S")

    def title(self, link: str) -> str:
        """Normalizes a link to a page title: `new_york#History` becomes `New york`."""
        link = unquote(link).partition("#")[0].replace("_", " ")
        name = " ".join(_DIRECTION.sub("", link).split()).lstrip(": ")
        first = name[:1].upper()
        # Unicode has capitals for Georgian, but Georgian titles never use them.
        has_a_capital = len(first) == 1 and not "\u10d0" <= name[0] <= "\u10ff"
        return first + name[1:] if self._capitalizes and has_a_capital else name

    def titles(self, links: list[str]) -> list[str]:
        """Like `title` for many links, with a fast path for those that only need a capital."""
        first = str.upper if self._capitalizes else str
        return [
            first(link[0]) + link[1:] if _is_plain(link) else self.title(link) for link in links
        ]

    def namespace(self, title: str) -> str | None:
        prefix, colon, _ = title.partition(":")
        return self._namespaces.get(prefix.replace("_", " ").strip().casefold()) if colon else None

    def target(self, link: str) -> Target:
        link = link.strip()
        if ":" not in link:
            return Target.ELSEWHERE if link.startswith("#") else Target.ARTICLE
        name = link.lstrip(": ")
        namespace = self.namespace(name)
        if _OTHER_WIKI.match(name) or namespace not in (None, _FILE, _CATEGORY):
            return Target.ELSEWHERE
        if (
            namespace
            or _LANGUAGE.match(name)
            or self._category.match(name)
            or _FILE_NAME.search(name[-300:])
            or (":" in name and name.partition(":")[0].rstrip().lower() in LANGUAGE_CODES)
        ):
            return Target.ELSEWHERE if link.startswith(":") else Target.HIDDEN
        return Target.ELSEWHERE if link.startswith("#") else Target.ARTICLE
