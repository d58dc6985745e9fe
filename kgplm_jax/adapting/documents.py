"""Builds a run's own corpus from documents. They are streamed, and never held in memory."""

import dataclasses
import hashlib
from pathlib import Path

from etils import epath

from data_prep.common import lines, paths, tokenizer
from data_prep.common.files import write_text
from data_prep.corpus import MANIFEST
from data_prep.documents.collection import Collection
from data_prep.options import Options, TextOptions
from kgplm_jax import process
from kgplm_jax.adapting.settings import LENGTHS, AdaptSettings, row_length
from kgplm_jax.huggingface.pretrained import Pretrained

FOLDER = "corpus"
_STAMP = "documents.sha256"  # written last
# A smaller text holds a larger share out, so that its loss can be measured.
_HELD_OUT_CHARACTERS, _SMALL_SHARE, _MAX_SHARE = 10_000, 0.02, 0.1
_PIECES = 60  # a text of few paragraphs is cut, so that a part of it can be held out


class Documents:
    def __init__(self, config: AdaptSettings, source: Pretrained) -> None:
        self._data, self._source = config.data, source
        self._options = TextOptions(
            language=config.data.language,
            auto_spans=config.needs_spans,
            text_column=config.data.text_column or None,
        )
        probed = paths.search(filter(None, config.probe.path.split(",")), ())
        self._exclude = [*probed[0], *probed[1]]
        source.check_length(config.data.length, "data.length")
        # Stored runs hold this hash, so it has only plain values, and no class's repr.
        reading = config.data.language, config.needs_spans, config.data.text_column
        made_with = *reading, config.data.length, tokenizer.fingerprint(source.tokenizer)
        digest = hashlib.sha256(repr(made_with).encode())
        for file in self._collection().files:
            with file.open("rb") as content:
                own = hashlib.file_digest(content, "sha256")
            digest.update(ascii(lines.kind(file)).encode() + own.digest())
        self.fingerprint = digest.hexdigest()

    def are_in(self, folder: epath.Path) -> bool:
        stamp = folder / _STAMP
        is_built = stamp.exists() and (folder / MANIFEST).exists()
        return is_built and stamp.read_text() == self.fingerprint

    def build(self, folder: Path) -> None:
        from data_prep.corpus.build import build
        from data_prep.corpus.text_source import TextSource

        characters = self._characters(max(LENGTHS))
        length = self._data.length or min(row_length(characters), self._source.sizes.max_length)
        share = min(max(_SMALL_SHARE, _HELD_OUT_CHARACTERS / characters), _MAX_SHARE)
        share = share if characters < max(LENGTHS) else Options.validation_share
        options = Options(folder, self._source.name, length, share, process.workers(), True)
        (folder / _STAMP).unlink(missing_ok=True)
        exclude = [*self._exclude, folder.parent]
        reading = dataclasses.replace(self._options, piece=max(1, characters // _PIECES))
        build(TextSource([self._data.path], reading, exclude), options)
        write_text(folder / _STAMP, self.fingerprint)

    def _collection(self) -> Collection:
        return Collection([self._data.path], self._options, self._exclude)

    def _characters(self, enough: int) -> int:
        """Counts only until there are `enough`."""
        collection, count = self._collection(), 0
        for document, _ in (each for file in collection.files for each in collection.read(file)):
            if (count := count + len(document.text)) >= enough:
                return count
        collection.check()
        return count
