"""Asks an OpenAI-compatible server, so that documents and keys reach that server and no other."""

import ipaddress
import os
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from data_prep.common.errors import UserError
from kgplm_jax.lessons.settings import WriterConfig

_RETRIES = 4
_TOKENS, _REASONING_TOKENS = 1500, 8000
_OWN_KEY, _OPENAIS_KEY = "KGPLM_WRITER_KEY", "OPENAI_API_KEY"
# The client adds others from the environment, such as an OpenAI account's organisation and project.
_HEADERS = {"accept", "authorization", "content-length", "content-type", "host", "user-agent"}


class Reply(NamedTuple):
    text: str  # without any reasoning
    fault: str = ""  # why it cannot be used


class Server:
    def __init__(self, config: WriterConfig) -> None:
        try:
            import openai
        except ImportError as error:
            raise UserError('writer.url needs its client: pip install ".[writer]"') from error
        address = urlsplit(config.url)
        is_openai = (address.scheme, address.hostname) == ("https", "api.openai.com")
        is_named = config.url.rstrip("/") == os.environ.get("OPENAI_BASE_URL", "").rstrip("/")
        has_account = (is_openai or is_named) and _OWN_KEY not in os.environ
        self._config, self._variable = config, _OPENAIS_KEY if has_account else _OWN_KEY
        connection = openai.DefaultHttpxClient(
            trust_env=not _is_nearby(address.hostname or ""),  # that is, use a proxy
            follow_redirects=False,
            event_hooks={"request": [] if has_account else [_without_account]},
        )
        self._client = openai.OpenAI(
            base_url=config.url,
            api_key=os.environ.get(self._variable) or "unset",  # a local server needs none
            timeout=config.timeout,
            max_retries=_RETRIES,
            http_client=connection,
        )
        self._limit, self._options = "max_tokens", {"temperature": 0}

    def reply(self, instructions: str, text: str) -> Reply:
        """A reply that is cut off is asked for again, with room for a model that reasons."""
        roles = {"system": instructions, "user": text}
        messages = [{"role": role, "content": content} for role, content in roles.items()]
        first = self._reply(messages, _TOKENS)
        return self._reply(messages, _REASONING_TOKENS) if first.fault == "cut_off" else first

    def _reply(self, messages: list[dict[str, str]], tokens: int) -> Reply:
        import openai

        try:
            choice = self._completion(messages, tokens).choices[0]
            content, finish = choice.message.content or "", choice.finish_reason
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError) as error:
            # A server may repeat the key in its message, so that is not chained to ours.
            cause = str(error).replace(self._client.api_key, "***")[:300]
            if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
                cause = f"it wants another key in the variable {self._variable}"
            elif not isinstance(error, openai.OpenAIError):
                cause = "its reply is no chat completion"
            raise UserError(
                f"writer.url: {self._config.url} failed ({cause}). Check it, writer.model and "
                "writer.timeout, and repeat the command. Its replies so far are kept."
            ) from None
        # Reasoning may have no opening tag, so no part of an unfinished reply is safe.
        answer = content.rpartition("</think>")[2].strip()
        if finish == "length" or "<think>" in answer:
            return Reply("", "cut_off")
        if finish == "content_filter" or getattr(choice.message, "refusal", None):
            return Reply("", "refused")
        return Reply(answer, "" if answer else "empty")

    def _completion(self, messages: Any, tokens: int) -> Any:
        """Ollama reads only `max_tokens`. A reasoning model may reject that, or a temperature."""
        import openai

        while True:
            limit, options = self._limit, self._options
            try:
                arguments: dict[str, Any] = {limit: tokens, **options}
                return self._client.chat.completions.create(
                    model=self._config.model, messages=messages, **arguments
                )
            except openai.BadRequestError as error:
                if limit == "max_tokens" and limit in str(error.body):
                    self._limit = "max_completion_tokens"
                elif options and "temperature" in str(error.body):
                    self._options = {}
                else:
                    raise


def _is_nearby(host: str) -> bool:
    """Says whether it is this machine, or one on its own network."""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal"))


def _without_account(request: Any) -> None:
    for name in set(request.headers) - _HEADERS:
        del request.headers[name]
