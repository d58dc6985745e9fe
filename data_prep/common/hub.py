"""Finds the files of a model in a local folder or on the Hugging Face hub."""

import functools
from pathlib import Path


def model_file(model: str, name: str) -> Path | None:
    """Returns the file's local path, downloading it if needed, or None if the model lacks it."""
    if Path(model).is_dir():
        return Path(model, name) if Path(model, name).is_file() else None
    return _downloaded(model, name)


@functools.cache  # each call asks the hub whether the file has changed
def _downloaded(model: str, name: str) -> Path | None:
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(model, name))
    except errors.EntryNotFoundError:
        return None
