"""Has a chat model reply to ordinary requests, so that replay keeps it replying that way.

A lesson's answers are all short, and all about the lesson. With nothing else in the chat template,
a model learns to reply like that to everything.
"""

from typing import TYPE_CHECKING

from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import prompts
from kgplm_jax.pretraining.retention import built_in
from kgplm_jax.pretraining.retention.general_text import ASKED_WEIGHT, Weighted

if TYPE_CHECKING:
    from kgplm_jax.inference.generation import Generator

_REPLY = 16  # tokens. How a reply starts decides most of it.


def draw(source: Pretrained, start: "Generator") -> list[Weighted]:
    """The requests are without the system prompt, like most of the lesson's questions."""
    frame, short = prompts.frame(source.tokenizer), prompts.short_frame(source.tokenizer)
    asked = prompts.of_messages(source.tokenizer, built_in.sentences(built_in.REQUESTS))
    replies = start.continuations(asked, _REPLY, prompts.Decoding(prompts.stop_tokens(source)))
    found = []
    for whole, (reply, _) in zip(asked, replies, strict=True):
        prompt = short.front + whole[len(frame.front) :]
        weights = [0.0] * (len(prompt) - 1) + [ASKED_WEIGHT] + [1.0] * (len(reply) - 1)
        found.append(([*prompt, *reply[:-1]], weights))
    return found
