"""The first pass alone: DUMP FOLDER WORKERS. It saves every article's text and links."""

import contextlib
import sys
from collections import Counter
from pathlib import Path

from data_prep.wiki import pages
from data_prep.wiki.dump import Dump
from data_prep.workers import Workers
from data_prep.workspace import Workspace

if __name__ == "__main__":
    dump, folder = map(Path, sys.argv[1:3])
    folder.mkdir()
    with contextlib.closing(Workers(int(sys.argv[3]))) as workers:
        pages.read([Dump(dump, False)], Workspace(folder, workers), False, Counter())
