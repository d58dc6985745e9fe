"""The settings of `adapt`, and how they follow from the size of the text."""

from typing import Annotated

from msgspec.structs import replace

from kgplm_jax.config import Length, SizedCorpusTrainConfig, for_depth, means
from kgplm_jax.pretraining.settings import PretrainData, PretrainSettings

# Rows are short for a small text, which then gets more updates from the same compute.
LENGTHS = {0: 128, 2_000_000: 256, 8_000_000: 512}  # from this many characters on
# These are the downstream benchmark's, for texts of 1,200 to 2,200 rows. Beyond `_ROWS`: one epoch.
_STEPS, _BATCH_SIZE, _RATE = 308, 8, 1e-4
_ROWS = _STEPS * _BATCH_SIZE
_MAX_BATCH_SIZE, _MAX_EPOCHS = 256, 10
_FASTER = 8


class AdaptData(PretrainData, frozen=True):
    path: Annotated[str, means("documents (a file, a folder or a glob), or a corpus")] = ""
    length: Annotated[Length | None, means("tokens in a row; none: from the text's size")] = None
    text_column: Annotated[str, means("the field with the text, in tables and records")] = ""
    language: Annotated[str, means("the documents' language code")] = "en"


class AdaptSettings(PretrainSettings, frozen=True, tag="adapt"):
    data: AdaptData = AdaptData()
    train: SizedCorpusTrainConfig = SizedCorpusTrainConfig()  # type: ignore[assignment]

    @property
    def needs_spans(self) -> bool:
        objective = self.objective
        is_masked = objective.mask_span_probability or objective.masking == "spans"
        is_weighted = objective.other_weight not in (None, 1)
        return bool(is_masked or is_weighted or objective.discriminator_weight)

    def for_rows(self, rows: int, length: int, depth: int, is_accelerated: bool) -> "AdaptSettings":
        """Fills in the settings that are none, for a model of `depth` blocks.

        The batch grows with the square root of the text, and the rate with its fourth root. An
        accelerator reads up to `_FASTER` times as much in the same number of steps.
        """
        faster = min(_FASTER, max(1, 2 * _MAX_EPOCHS * rows // _ROWS)) if is_accelerated else 1
        growth = min(max(1, round((rows / _ROWS) ** 0.5)), _MAX_BATCH_SIZE // _BATCH_SIZE)
        epochs = max(1, _ROWS * faster / rows if faster > 1 else min(_ROWS / rows, _MAX_EPOCHS))
        rate = for_depth(_RATE, depth) * max(growth**0.5, faster ** (1 / 3))
        batch_size = _BATCH_SIZE * max(growth, faster)
        train = self.train.filled(rows, batch_size, epochs, float(f"{rate:.2g}"))
        return replace(self, train=train, data=replace(self.data, length=length))


def row_length(characters: float) -> int:
    return max(length for least, length in LENGTHS.items() if characters >= least)
