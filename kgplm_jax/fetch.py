"""Downloads public data sets: `python -m kgplm_jax.fetch lama bear pararel mrqa squad2`."""

import argparse
from pathlib import Path
from typing import NamedTuple

from data_prep.common.errors import UserError, exit_on_mistake, suggestion
from data_prep.common.paths import PathLike
from data_prep.common.plain_text import printable
from kgplm_jax import download


class DataSet(NamedTuple):
    url: str
    files: tuple[str, ...]  # relative to `url`
    credit: str
    landmark: str = ""  # for an archive: a file whose presence shows that it has been unpacked


_MRQA = ("SQuAD", "NewsQA", "TriviaQA-web", "SearchQA", "HotpotQA", "NaturalQuestionsShort")
# The numbers of Wikidata's properties.
_PARAREL = """17 19 20 27 30 36 37 39 47 101 103 106 108 127 131 136 138 140 159 176
    178 190 264 276 279 361 364 407 413 449 463 495 530 740 937 1001 1303 1376 1412"""

DATA_SETS = {
    "lama": DataSet(
        "https://dl.fbaipublicfiles.com/LAMA",
        ("data.zip", "common_vocab_cased.txt"),
        "LAMA (Petroni et al. 2019, CC BY-NC)",
        landmark="relations.jsonl",
    ),
    "bear": DataSet(
        "https://github.com/lm-pub-quiz/BEAR/archive",
        ("725b4e3139d0a5fdf914b0419ba744273dddc689.zip",),  # the version that lm-pub-quiz uses
        "BEAR and BEAR-big (Wiland et al. 2024, CC BY-SA)",
        landmark="BEAR/metadata_relations.json",
    ),
    "pararel": DataSet(
        "https://raw.githubusercontent.com/yanaiela/pararel/cb55546/data/pattern_data/graphs_json",
        tuple(f"P{number}.jsonl" for number in _PARAREL.split()),
        "ParaRel (Elazar et al. 2021, MIT)",
    ),
    "mrqa": DataSet(
        "https://s3.us-east-2.amazonaws.com/mrqa/release/v2",
        tuple(f"{split}/{name}.jsonl.gz" for split in ("train", "dev") for name in _MRQA),
        "MRQA (Fisch et al. 2019; each set has its own authors and terms)",
    ),
    "squad2": DataSet(
        "https://rajpurkar.github.io/SQuAD-explorer/dataset",
        ("train-v2.0.json", "dev-v2.0.json"),
        "SQuAD 2.0 (Rajpurkar et al. 2018, CC BY-SA)",
    ),
}


def fetch_data(name: str, folder: PathLike | None = None, url: str | None = None) -> Path:
    """Downloads a data set into `folder`, unless it is already there. `url` names a mirror."""
    if name not in DATA_SETS:
        raise UserError(f"There is no data set {name}. {suggestion(name, DATA_SETS)}")
    data, folder = DATA_SETS[name], Path(folder or Path("data", name)).expanduser()
    wanted = [data.landmark] if data.landmark else data.files
    missing = [file for file in wanted if not (folder / file).is_file()]
    if not missing:
        return folder
    if len(missing) == len(wanted) and _holds_files(folder):
        raise UserError(f"{folder} already holds something else. Give a new or empty folder.")
    base = (url or data.url).removesuffix(data.files[0]).rstrip("/")
    download.into(folder, base, data.files if data.landmark else missing)
    if data.landmark and not (folder / data.landmark).is_file():
        raise UserError(f"{base} gave no {data.landmark}. Delete {folder}, and check --url.")
    return folder


def _holds_files(path: Path) -> bool:
    return path.is_file() or any(each.is_file() for each in path.rglob("*"))


def main(argv: list[str] | None = None, prog: str = "python -m kgplm_jax.fetch") -> None:
    parser = argparse.ArgumentParser(prog=prog, description=__doc__)
    parser.add_argument("names", nargs="+", type=str.lower, choices=DATA_SETS)
    parser.add_argument("--out", metavar="DIR", help="default: data/NAME; several names: DIR/NAME")
    parser.add_argument("--url", help="base URL of a mirror that has the same files")
    flags = parser.parse_intermixed_args(argv)
    names = list(dict.fromkeys(flags.names))
    with exit_on_mistake():
        for name in names:
            out = flags.out if flags.out and len(names) == 1 else Path(flags.out or "data", name)
            folder = fetch_data(name, Path(out), flags.url)
            print(printable(f"{DATA_SETS[name].credit} is in {folder}"))


if __name__ == "__main__":
    main()
