"""Every learner's accuracy, speed and memory, with 25 members and its default settings.

Speed and memory are taken on Electricity, which has two classes. The learners take turns, and the
median pass counts, in CPU time. Accuracy is on whole streams, and for one with labels 1,000 late.
"""

import argparse
from pathlib import Path
from statistics import median

from benchmarks.levbag_passes import levbag_pass
from benchmarks.paper_cells import DELAY
from benchmarks.paper_streams import open_batches
from benchmarks.report import print_machine, print_table, progress
from benchmarks.segments import Segment, total
from benchmarks.shared_folder import DEFAULT_FOLDER
from levbag_core.generators import Stream
from levbag_core.presets import PRESETS
from levbag_core.settings import Settings

_TIMED, _PASSES = "electricity", 7
_SCORED = (("electricity", 0), ("covertype", 0), ("covertype", DELAY), ("SEA(50)", 0))


def one_pass(stream: Stream, learner: str, delay: int = 0) -> Segment:
    return total(list(levbag_pass(stream, Settings(learner=learner), delay)))


def costs(stream: Stream) -> dict[str, Segment]:
    rounds = [{learner: one_pass(stream, learner) for learner in PRESETS} for _ in range(_PASSES)]
    return {
        learner: first._replace(seconds=median(each[learner].seconds for each in rounds))
        for learner, first in rounds[0].items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="keeps the parsed data")
    folder = parser.parse_args().folder

    header, rows = [""], {learner: [f"`{learner}`"] for learner in PRESETS}
    for name, delay in _SCORED:
        header.append(f"{name}, late" if delay else name)
        progress(header[-1])
        stream = open_batches(name, folder)
        for learner, row in rows.items():
            row.append(f"{100 * one_pass(stream, learner, delay).accuracy:.1f}")
    measured = costs(open_batches(_TIMED, folder))
    header += ["Events/s", "Time, as a share of `levbag`'s", "KiB"]
    for learner, cost in measured.items():
        share = cost.seconds / measured["levbag"].seconds
        size = cost.model_bytes / 1024
        rows[learner] += [f"{cost.events_per_second:,.0f}", f"{share:.2f}", f"{size:,.0f}"]
    print_table(f"Accuracy in %, and costs on {_TIMED}", header, list(rows.values()))
    print_machine("levbag", "numba")


if __name__ == "__main__":
    main()
