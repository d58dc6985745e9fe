"""Times the reading stage and the whole build beside WikiExtractor, at two sizes.

python -m benchmarks.corpus_speed DUMP... --wikiextractor ENV/bin/wikiextractor --folder runs/x
"""

import argparse
import os
import shutil
import statistics
import sys
from pathlib import Path

from benchmarks.corpus_speed.generate import Files, generate
from benchmarks.corpus_speed.measure import Cost, measure, size
from data_prep.common import paths
from data_prep.common.errors import exit_on_mistake


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("dumps", nargs="+", help="real dumps, whose pages are used")
    parser.add_argument("--wikiextractor", required=True, help="the path of its executable")
    parser.add_argument("--folder", required=True, type=Path, help="where generated dumps are kept")
    parser.add_argument("--megabytes", type=int, default=50, help="XML size of the smaller dump")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=3, help="runs at the smaller size")
    parser.add_argument("--small-only", action="store_true")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    dumps = paths.expand(options.dumps, [".xml.bz2"])
    out, workers = options.folder / "output", options.workers

    def compare(files: Files, repeats: int) -> dict[str, Cost]:
        """Returns each command's median run. They alternate, so noise affects all alike."""
        peer = options.wikiextractor, "--no-templates", "-q", "--processes", workers, "-o", out
        module = sys.executable, "-m"
        build = "data_prep", "wikipedia", "--out", out, "--workers", workers
        commands = {
            "WikiExtractor, XML": (*peer, files.xml),
            "text and links, XML": (*module, f"{__package__}.text_only", files.xml, out, workers),
            "WikiExtractor, bz2": (*peer, files.bz2),
            "whole build, bz2": (*module, *build, files.bz2, "--wikidata", files.names),
        }
        runs: dict[str, list[Cost]] = {name: [] for name in commands}
        for name in list(commands) * repeats:
            shutil.rmtree(out, ignore_errors=True)
            runs[name].append(measure(out, *commands[name]))
        costs = {name: statistics.median_low(each) for name, each in runs.items()}
        print(f"\n{files.xml.stat().st_size / 1e6:.0f} MB of XML, {workers} workers")
        for name, cost in costs.items():
            every = " ".join(f"{run.seconds:.1f}" for run in runs[name])
            print(f"  {name:<22}{cost.seconds:7.1f} s {cost.gigabytes:5.2f} GB   ({every})")
        peer_xml, text, peer_bz2, whole = (cost.seconds for cost in costs.values())
        print(f"  text and links: {peer_xml / text:.2f} times WikiExtractor's speed (at least 2)")
        print(f"  whole build: {whole / peer_bz2:.2f} times its time (at most 1.5)")
        built = costs["whole build, bz2"]
        print(f"  disk: {built.disk:.2f} GB at most, {size(out) / 1e9:.3f} GB at the end")
        print(built.output, flush=True)
        return costs

    small = compare(generate(dumps, options.megabytes, options.folder), options.repeats)
    if not options.small_only:
        large = compare(generate(dumps, 10 * options.megabytes, options.folder), 1)
        before, after = small["whole build, bz2"], large["whole build, bz2"]
        print(
            f"ten times the size: {after.seconds / before.seconds:.1f} times the time (at most 12)"
        )
        print(f"peak memory: {after.gigabytes:.2f} GB (under 4)")


if __name__ == "__main__":
    with exit_on_mistake():
        main()
