"""The settings of `teach`: those of pre-training, with documents as data and automatic sizes."""

import math
from typing import Annotated

from msgspec.structs import replace

from kgplm_jax.config import CorpusTrainConfig, Count, Positive, means
from kgplm_jax.pretraining.settings import PretrainData, PretrainSettings, ProbeConfig

# For a text that fills this many rows, these settings were tuned. Other sizes are scaled from them.
_ROWS, _BATCH_SIZE, _STEPS = 56, 4, 250
_MAX_BATCH_SIZE, _MIN_STEPS, _MIN_EPOCHS = 512, 100, 8
_MEASURED_AT = 0.6  # of the steps


class TeachData(PretrainData, frozen=True):
    path: Annotated[str, means("documents (a file, a folder or a glob), or a corpus")] = ""
    names: Annotated[str, means("a list of names to learn; default: found automatically")] = ""
    ignore_case: Annotated[bool, means("find the listed names in any letter case")] = True
    text_column: Annotated[str, means("the field with the text, in tables and records")] = ""
    language: Annotated[str, means("the documents' language code, for its stop words")] = "en"


class TeachTrainConfig(CorpusTrainConfig, frozen=True):
    epochs: Annotated[Positive | None, means("passes over the text; none: from its size")] = None  # type: ignore[assignment]
    batch_size: Annotated[
        Count | None, means("rows per update, over all devices; none: from the text's size")
    ] = None  # type: ignore[assignment]


class TeachProbeConfig(ProbeConfig, frozen=True):
    every: Annotated[
        Count | None, means("training steps between two probes; none: probe once on the way")
    ] = None  # type: ignore[assignment]
    quiz: Annotated[bool, means("without probe.path, make a quiz from the text")] = True


class TeachSettings(PretrainSettings, frozen=True, tag="teach"):
    data: TeachData = TeachData()
    train: TeachTrainConfig = TeachTrainConfig()
    probe: TeachProbeConfig = TeachProbeConfig()

    def for_rows(self, rows: int) -> "TeachSettings":
        """Fills in the settings that are none, for a text that fills `rows` rows."""
        scale, train = rows / _ROWS, self.train
        usual_batch = min(
            max(_BATCH_SIZE, 4 * round(_BATCH_SIZE * scale**0.5 / 4)), _MAX_BATCH_SIZE
        )
        usual_steps = max(_MIN_STEPS, _STEPS * scale**0.25)
        batch_size = train.batch_size or usual_batch
        epochs = train.epochs or max(_MIN_EPOCHS, usual_steps * usual_batch / rows)
        steps = train.steps or math.ceil(round(epochs * rows / batch_size, 6))
        train = replace(train, steps=steps, batch_size=batch_size)
        train.total_steps(rows)  # refuses too many
        probe = replace(self.probe, every=self.probe.every or midway(steps))
        return replace(self, train=train, probe=probe)


def midway(steps: int) -> int:
    """Returns the step at which the quiz's held-out text is measured. It is taught afterwards."""
    return max(1, math.floor(_MEASURED_AT * steps))
