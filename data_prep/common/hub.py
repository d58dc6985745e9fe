"""Finds the files of a model in a local folder or on the Hugging Face hub."""

import functools
from pathlib import Path

from data_prep.common.errors import UserError, causes

# Other projects' models that a default names stay at the commit that was measured.
REVISIONS = {
    "deepset/roberta-base-squad2": "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4",
    "deepset/tinyroberta-squad2": "12b287c9df677e28b07f0a023850dba68c997dbf",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "google/flan-t5-base": "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    "FacebookAI/roberta-large-mnli": "2a8f12d27941090092df78e4ba6f0928eb5eac98",
}


class HubError(UserError):
    """The hub did not say whether it has a file, and the cache does not know."""


def model_file(model: str, *names: str) -> Path | None:
    """Returns the local path of the first of these files that the model has, or None.

    It is downloaded if needed. If the hub cannot be asked, any of them in the cache will do.
    """
    if Path(model).is_dir():
        return next((file for name in names if (file := Path(model, name)).is_file()), None)
    try:
        return next(filter(None, (_downloaded(model, name) for name in names)), None)
    except HubError:
        for found in (_cached(model, name) for name in names):
            if isinstance(found, str):
                return Path(found)
        raise


def is_at_hand(model: str) -> bool:
    """Says at once whether a model can be had. A download would first try again for a while."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    if Path(model).is_dir() or isinstance(_cached(model, "config.json"), str):
        return True
    try:
        get_hf_file_metadata(hf_hub_url(model, "config.json", revision=REVISIONS.get(model)))
    except Exception:  # the hub and its HTTP client have no common error type
        return False
    return True


def version(model: str) -> str:
    """Returns a text that changes with the model, for the key of a cache. It asks no server."""
    if not Path(model).is_dir():
        return f"{model} {REVISIONS.get(model, '')}"
    files = ((each.name, each.stat()) for each in sorted(Path(model).glob("*.*")))
    return repr([(name, each.st_size, each.st_mtime_ns) for name, each in files])


def _cached(model: str, name: str) -> object:
    """Returns a path, None if the cache does not know, or else a mark that the file is absent."""
    from huggingface_hub import try_to_load_from_cache

    return try_to_load_from_cache(model, name, revision=REVISIONS.get(model))


@functools.cache  # each call asks the hub whether the file has changed
def _downloaded(model: str, name: str) -> Path | None:
    from huggingface_hub import errors, hf_hub_download

    # The mark is for one commit, and asking for the config has brought that up to date.
    if name != "config.json" and not isinstance(_cached(model, name), str | None):
        return None
    try:
        return Path(hf_hub_download(model, name, revision=REVISIONS.get(model)))
    except errors.RemoteEntryNotFoundError:
        return None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:  # such as a full disk
            raise
        cause = str([*causes(error)][:2][-1]).strip().partition("\n")[0][:160]
        raise HubError(
            f"The Hugging Face hub did not give {name} of {model} ({cause}). Check the name and "
            "the network, and repeat the command, or give the model's folder."
        ) from error
