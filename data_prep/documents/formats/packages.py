"""Opens the formats that are ZIP files of XML: Word, PowerPoint, OpenDocument and EPUB."""

import zipfile
from pathlib import Path
from typing import Any

from lxml import etree

from data_prep.common import lines
from data_prep.documents.formats import html
from data_prep.documents.skipping import NotReadError

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # also the start of a file that has a password
_MARKUP = ".xml", ".rels", ".xhtml", ".html", ".htm", ".opf", ".css"
_LOCKS = {"META-INF/manifest.xml": b"encryption-data", "META-INF/encryption.xml": b".xhtml"}
_LOCKS |= {"META-INF/rights.xml": b""}


def opened(path: Path) -> zipfile.ZipFile:
    with path.open("rb") as file:
        if file.read(len(_OLD_OFFICE)) == _OLD_OFFICE:
            cure = f"save a copy as plain {path.suffix.lower()}"
            raise NotReadError("encrypted, or in Office's old format", cure)
    package = zipfile.ZipFile(path)
    size = sum(each.file_size for each in package.infolist() if each.filename.endswith(_MARKUP))
    if size > html.MAX_BYTES:
        raise lines.too_large(path, html.MAX_BYTES, "bytes of text and markup")
    for name in _LOCKS.keys() & package.namelist():
        if _LOCKS[name] in package.read(name):
            raise NotReadError("encrypted", "use a copy without a password or DRM")
    return package


def xml(package: zipfile.ZipFile, name: str) -> Any:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    return etree.fromstring(package.read(name), parser)
