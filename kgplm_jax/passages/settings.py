"""The settings that turn a corpus into short passages. Neither is in the paper."""

from typing import Annotated

from kgplm_jax.config import Section, Share, means


class PassageConfig(Section, frozen=True):
    split: Annotated[bool, means("train on passages of a few sentences, not on whole rows")] = False
    reworded: Annotated[Share, means("share of the passages that are shortened and reordered")] = (
        0.0
    )
