"""Reads the entities of a Wikidata JSON dump, keeping only what one Wikipedia edition needs."""

import functools
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from data_prep.common import compressed
from data_prep.common.compressed import CutShortError
from data_prep.common.errors import UserError
from data_prep.corpus.runtime import chunks
from data_prep.wikipedia.wikitext.links import Site

MAX_ENTITY_BYTES = 100_000_000  # Wikidata's own limit is about 3 MB.
_ADVICE = "give Wikidata's JSON dump, which has one entity per line"
_CHUNK_FACTOR = 8  # Little of this dump is kept, so its chunks are this many times larger.
_TAIL = 64
_AROUND = b"\xef\xbb\xbf[], \t\r"  # The bytes that may surround an entity on its line.

_Empty = tuple[()]  # An empty map is sometimes written [].


class Item(NamedTuple):
    item: str
    has_sitelink: bool
    titles: list[str]  # The titles of the pages that it may belong to.
    names: list[str]
    types: list[str]


class ItemChunk(NamedTuple):
    """Complete lines of a Wikidata dump."""

    path: Path
    site: Site
    content: bytes
    line: int
    position: int  # The bytes of the file read so far.

    def items(self) -> Iterator[Item]:
        decoder = _decoder(self.site.name, self.site.language)
        wanted = f'"{self.site.name}"'.encode()
        for number, line in enumerate(self.content.split(b"\n"), self.line):
            if wanted in line:
                try:
                    entity = decoder.decode(line.strip(_AROUND))
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                    raise UserError(f"{self.path}, line {number}: {error}; {_ADVICE}") from error
                if entity.type == "item" and entity.sitelinks and entity.sitelinks.own:
                    yield _item(entity)


class _Term(msgspec.Struct):
    value: str = ""


class _Sitelink(msgspec.Struct):
    title: str


class _Value(msgspec.Struct):
    value: Any = None


class _Snak(msgspec.Struct):
    datavalue: _Value | None = None  # None for somevalue and novalue.


class _Claim(msgspec.Struct):
    mainsnak: _Snak | None = None
    rank: str = "normal"


class _Claims(msgspec.Struct):
    instance_of: list[_Claim] = msgspec.field(name="P31", default_factory=list)
    subclass_of: list[_Claim] = msgspec.field(name="P279", default_factory=list)


def read_chunks(path: Path, site: Site, threads: int) -> Generator[ItemChunk]:
    """Yields the chunks of a dump. A truncated dump raises after its last complete line."""
    size = chunks.CHUNK_BYTES * _CHUNK_FACTOR
    held, line, position, is_array, cut = bytearray(), 1, 0, None, None
    try:
        for block, position in compressed.blocks(path, threads):
            held += block
            if is_array is None:
                is_array = held.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
            # The closing bracket stays, to be checked below.
            while (end := held.find(b"\n", size, -_TAIL)) > 0:
                content = bytes(held[: end + 1])
                del held[: end + 1]
                yield ItemChunk(path, site, content, line, position)
                line += content.count(b"\n")
            if len(held) > size + MAX_ENTITY_BYTES:
                raise UserError(f"{path} has a line of over {MAX_ENTITY_BYTES:,} bytes; {_ADVICE}")
    except CutShortError as error:
        cut = error
    whole, _, last = bytes(held).rstrip().rpartition(b"\n")
    if not (_is_json(last.strip(_AROUND) or b"{}") or _is_json(last)):
        cut, last = CutShortError(path), b""
    elif is_array and not last.endswith(b"]"):
        cut = CutShortError(path)
    yield ItemChunk(path, site, whole + b"\n" + last if whole else last, line, position)
    if cut:
        raise cut


def _is_json(line: bytes) -> bool:
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


@functools.cache
def _decoder(site: str, language: str) -> msgspec.json.Decoder:
    """Returns a decoder that skips other languages, sites and properties at almost no cost."""

    def keyed(value: Any, **keys: str) -> Any:
        fields = [(field, value | None, None) for field in keys]
        return msgspec.defstruct("Keyed", fields, rename=keys) | _Empty | None

    fields = [
        ("id", str),
        ("type", str, "item"),
        ("labels", keyed(_Term, own=language, everywhere="mul"), None),
        ("aliases", keyed(list[_Term], own=language, everywhere="mul"), None),
        ("sitelinks", keyed(_Sitelink, own=site), None),
        ("claims", _Claims | _Empty | None, None),
    ]
    return msgspec.json.Decoder(msgspec.defstruct("Entity", fields))  # type: ignore[arg-type]


def _item(entity: Any) -> Item:
    labels, aliases, claims = entity.labels, entity.aliases, entity.claims
    terms = [labels.own, labels.everywhere] if labels else []
    if aliases:
        terms += (aliases.own or []) + (aliases.everywhere or [])
    names = list(dict.fromkeys(term.value.strip() for term in terms if term))
    types = (_values(claims.instance_of) or _values(claims.subclass_of)) if claims else []
    return Item(entity.id, True, [entity.sitelinks.own.title], names, types)


def _values(claims: list[_Claim]) -> list[str]:
    snaks = (claim.mainsnak for claim in claims if claim.rank != "deprecated")
    values = (snak.datavalue.value for snak in snaks if snak and snak.datavalue)
    ids = (
        str(value.get("id") or f"Q{value['numeric-id']}")
        for value in values
        if isinstance(value, dict) and value.keys() & {"id", "numeric-id"}
    )
    return list(dict.fromkeys(ids))
