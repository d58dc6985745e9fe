"""Runs only the reading stage, which saves text and links. Arguments: DUMP FOLDER WORKERS."""

import contextlib
import sys
from collections import Counter
from pathlib import Path

from data_prep.corpus.runtime.workers import Workers
from data_prep.corpus.runtime.workspace import Workspace
from data_prep.wikipedia import pages
from data_prep.wikipedia.dump import Dump

if __name__ == "__main__":
    dump, folder = map(Path, sys.argv[1:3])
    folder.mkdir()
    with contextlib.closing(Workers(int(sys.argv[3]))) as workers:
        pages.read([Dump(dump, False)], Workspace(folder, workers), False, Counter())
