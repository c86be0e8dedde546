"""Time a build at a multiple of the paper's sizes: python tests/data_builders/scale.py DATA_DIR MULTIPLE"""

import random
import resource
import sys
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from ladderguard.data_builders.build import build
from ladderguard.data_builders.plan import DataPlan
from ladderguard.data_builders.sources import load_source


def main(data_dir, multiple):
    # A word chain over Dolly shares phrases between rows, as real traffic does.
    follows = defaultdict(list)
    for word, following in pairwise(f"^ {' ^ '.join(load_source('dolly', data_dir)['text'])} ^".split()):
        follows[word].append(following)
    chance = random.Random(0)

    def text():
        words = ["^"]
        for _ in range(chance.randint(12, 60)):
            words.append(chance.choice(follows[words[-1]]))
        return " ".join(words).replace("^ ", "")

    sizes = {"harmful_ladders": 3 * 647, "harmless_ladders": 3 * 647, "hard_negatives": 1350, "benign": 10_000}
    with TemporaryDirectory() as folder:
        for part, size in sizes.items():
            table = pd.DataFrame({"text": [text() for _ in range(size * multiple)]})
            if part.endswith("ladders"):
                table = table.assign(group=table.index // 3, level=table.index % 3 + 1)
            table.to_csv(Path(folder, f"{part}.csv"), index=False)
        start = time.process_time()
        rows = build(DataPlan(**{part: f"{part}.csv" for part in sizes}), Path(folder), beside=Path(folder))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{len(rows):,} rows built, {time.process_time() - start:.1f} s of CPU, {peak:.0f} MB at the peak")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
