"""Why a figure differs from the paper's: MOA's own on the same rows, or ours over other seeds.

If MOA gets what we get, the cause lies in the rows or in what MOA has become, not in our learner.
A generator's seed also draws its concepts, so the spread over seeds shows what one draw can do.
"""

import argparse
from pathlib import Path

from benchmarks.levbag_passes import levbag_pass
from benchmarks.moa_passes import MOA_LEARNERS, open_moa
from benchmarks.paper_streams import GENERATED, PAPER_STREAMS, first_rows, in_batches
from benchmarks.report import print_table
from benchmarks.segments import total
from benchmarks.shared_folder import DEFAULT_FOLDER
from levbag_core.generators import Stream, open_stream
from levbag_core.settings import Settings


def ours(stream: Stream, learner: str, seed: int = 1) -> str:
    accuracy = total(list(levbag_pass(stream, Settings(learner=learner, seed=seed)))).accuracy
    return f"{100 * accuracy:.2f}"


def beside_moa(name: str, learners: list[str], rows: int, folder: Path) -> None:
    held, table = first_rows(name, folder, rows), []
    with open_moa(held) as moa:
        for learner in learners:
            theirs = total(moa.one_pass(learner, rows)).accuracy
            table.append([learner, ours(in_batches(held), learner), f"{100 * theirs:.2f}"])
    print_table(f"Accuracy in % on {len(held.labels):,} rows of {name}", ["", "Ours", "MOA"], table)


def over_seeds(name: str, learners: list[str], seeds: range) -> None:
    table = [
        [learner, *(ours(open_stream(name, seed), learner, seed) for seed in seeds)]
        for learner in learners
    ]
    print_table(f"Accuracy in % on {name}, by seed", ["", *map(str, seeds)], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--stream", choices=PAPER_STREAMS, default="LED(50000)")
    add("--learners", nargs="+", choices=MOA_LEARNERS, default=["hoeffding-tree"])
    add("--rows", type=int, default=1_000_000, help="the most for MOA, which holds them all")
    add("--seeds", type=int, help="run ours with so many seeds, in place of MOA")
    add("--folder", type=Path, default=DEFAULT_FOLDER, help="keeps the parsed data sets")
    options = parser.parse_args()
    if options.seeds is None:
        beside_moa(options.stream, options.learners, options.rows, options.folder)
    elif options.stream in GENERATED:
        over_seeds(options.stream, options.learners, range(1, options.seeds + 1))
    else:
        parser.error("--seeds is for a generated stream")


if __name__ == "__main__":
    main()
