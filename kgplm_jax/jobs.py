"""The table of jobs. A job's module is imported only when the job is used."""

import pkgutil
from typing import Any

from kgplm_jax.adapting.settings import AdaptSettings
from kgplm_jax.asking.settings import AskSettings
from kgplm_jax.classification.settings import (
    ClassifySettings,
    FinetuneSettings,
    GPTLabelSettings,
    LabelSettings,
)
from kgplm_jax.config import Section
from kgplm_jax.fact_check.settings import FactCheckSettings
from kgplm_jax.gpt.settings import GPTPretrainSettings, ZeroShotSettings
from kgplm_jax.pretraining.settings import PretrainSettings
from kgplm_jax.probing.settings import LamaSettings
from kgplm_jax.qa.settings import AnswerSettings, QASettings
from kgplm_jax.ranking.settings import ParaRelSettings, RankSettings
from kgplm_jax.teaching.settings import TeachSettings

_CLASSES: dict[type[Section], str] = {
    PretrainSettings: "pretraining.job:PretrainJob",
    TeachSettings: "teaching.job:TeachJob",
    AdaptSettings: "adapting.job:AdaptJob",
    AskSettings: "asking.job:AskJob",
    LamaSettings: "probing.job:LamaJob",
    RankSettings: "ranking.job:RankJob",
    ParaRelSettings: "ranking.job:ParaRelJob",
    FactCheckSettings: "fact_check.job:FactCheckJob",
    QASettings: "qa.job:QAJob",
    AnswerSettings: "qa.job:AnswerJob",
    GPTPretrainSettings: "gpt.job:GPTPretrainJob",
    ZeroShotSettings: "gpt.job:ZeroShotJob",
    FinetuneSettings: "classification.job:FinetuneJob",
    GPTLabelSettings: "classification.job:LabelJob",
    ClassifySettings: "classification.job:ClassifyJob",
    LabelSettings: "classification.job:LabelJob",
}

# Maps a job's name, which a preset passes to `presets.defaults`, to its settings class.
JOBS = {str(settings.__struct_config__.tag): settings for settings in _CLASSES}


def job_class(config: object) -> Any:
    """Returns the subclass of `job.Job` that runs these settings."""
    return pkgutil.resolve_name(f"kgplm_jax.{_CLASSES[type(config)]}")  # type: ignore[index]
