"""Downloads a public data set: `python -m kgplm_jax.fetch lama`."""

import argparse
from pathlib import Path
from typing import NamedTuple

from data_prep.errors import UserError, exit_on_mistake
from data_prep.paths import PathLike
from kgplm_jax import download


class DataSet(NamedTuple):
    url: str
    files: tuple[str, ...]  # under that address
    landmark: str  # a file by which a folder is known to hold it
    credit: str


DATA_SETS = {
    "lama": DataSet(
        "https://dl.fbaipublicfiles.com/LAMA",
        ("data.zip", "common_vocab_cased.txt"),
        "relations.jsonl",
        "LAMA (Petroni et al. 2019, CC BY-NC)",
    ),
}


def fetch_data(name: str, folder: PathLike | None = None, url: str | None = None) -> Path:
    """Downloads a data set into `folder`, unless it is there. `url` is a mirror's address."""
    if name not in DATA_SETS:
        raise UserError(f"There is no data set {name}. Use one of: {', '.join(DATA_SETS)}.")
    data, target = DATA_SETS[name], Path(folder or Path("data", name)).expanduser()
    if not (target / data.landmark).is_file():
        base = (url or data.url).removesuffix(data.files[0]).rstrip("/")
        download.into(target, [f"{base}/{file}" for file in data.files])
        if not (target / data.landmark).is_file():
            raise UserError(f"{base} gave no {data.landmark}. Delete {target}, and check --url.")
    return target


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m kgplm_jax.fetch", description=__doc__)
    parser.add_argument("name", type=str.lower, choices=DATA_SETS)
    parser.add_argument("--out", metavar="FOLDER", help="default: data/NAME")
    parser.add_argument("--url", help="a mirror: the address under which the files lie")
    flags = parser.parse_args(argv)
    with exit_on_mistake():
        folder = fetch_data(flags.name, flags.out, flags.url)
    print(f"{DATA_SETS[flags.name].credit} is in {folder}")


if __name__ == "__main__":
    main()
