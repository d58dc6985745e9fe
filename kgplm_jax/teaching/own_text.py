"""Has a decoder write texts before it is taught, so that replay keeps it writing that way."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import prompts
from kgplm_jax.pretraining.retention import built_in, general_text
from kgplm_jax.pretraining.retention.general_text import ASKED_WEIGHT, Weighted

if TYPE_CHECKING:
    from kgplm_jax.inference.generation import Generator

_REPLY = 16  # tokens. How a reply starts decides most of it.
_DESCRIBED, _DESCRIPTION = 512, 28  # names; tokens


def descriptions(source: Pretrained, start: "Generator", names: Sequence[str]) -> list[Weighted]:
    """Returns what the model says of the first of `names`, true or not.

    Lookalikes are about names that it knows nothing of. Alone, they teach it to recall nothing.
    """
    asked = prompts.of_texts(source.tokenizer, [f"{name} is" for name in names[:_DESCRIBED]])
    found = start.continuations(asked, _DESCRIPTION, prompts.Decoding(prompts.stop_tokens(source)))
    texts = ([*prompt, *each.tokens] for prompt, each in zip(asked, found, strict=True))
    decoded = [source.tokenizer.decode(each, skip_special_tokens=True) for each in texts]
    return general_text.weighted(decoded, source)


def replies(source: Pretrained, start: "Generator") -> list[Weighted]:
    """Returns a chat model's replies to ordinary requests.

    With only the lesson's short answers in the chat template, it learns to reply like that to
    everything. The requests are without the system prompt, like most of the lesson's questions.
    """
    frame, short = prompts.frame(source.tokenizer), prompts.short_frame(source.tokenizer)
    asked = prompts.of_messages(source.tokenizer, built_in.sentences(built_in.REQUESTS))
    written = start.continuations(asked, _REPLY, prompts.Decoding(prompts.stop_tokens(source)))
    found = []
    for whole, (reply, _) in zip(asked, written, strict=True):
        prompt = short.front + whole[len(frame.front) :]
        weights = [0.0] * (len(prompt) - 1) + [ASKED_WEIGHT] + [1.0] * (len(reply) - 1)
        found.append(([*prompt, *reply[:-1]], weights))
    return found
