"""`warm_up` leaves nothing to compile during a run, and loads nothing for other models."""

import json
import subprocess
import sys

import pytest

# It runs in a new process, which has loaded no kernel yet.
SCRIPT = """
import gc, json, sys
from numba.core.dispatcher import Dispatcher
from levbag_core.model import warm_up
from levbag_core.settings import Settings
from tests.support.pipeline import LocalPipeline

def loaded():
    kernels = (one for one in gc.get_objects() if isinstance(one, Dispatcher))
    entry_points = (one for one in kernels if not one.targetoptions.get("no_cpython_wrapper"))
    return sorted(one.py_func.__module__ for one in entry_points for _ in one.signatures)

model = {"experts": sys.argv[1:], "max_memory": "4MiB"}
warm_up(Settings(**model).recipe)
before = loaded()
pipeline = LocalPipeline(model, reasons=2, types={"body": "text", "tags": "tags"})
rows = [{"x": n % 7, "shop": "ab"[n % 2], "body": f"to {n}", "tags": ["a"]} for n in range(600)]
pipeline.send(*(row | {"label": n % 3} for n, row in enumerate(rows)))
pipeline.restore()
pipeline.reveal(pipeline.hold(*rows[:20]), [str(n) for n in range(20)])
print(json.dumps([before, loaded()]))
"""


@pytest.mark.parametrize(
    ("experts", "unused"), [("all", "gradient"), ("trees", "experts"), ("network", "hoeffding")]
)
def test_a_model_needs_the_kernels_that_were_loaded_for_it(experts, unused, pytestconfig):
    command = [sys.executable, "-c", SCRIPT, experts]
    run = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    before, after = json.loads(run.stdout)
    assert before == after != []
    assert [module for module in before if unused in module] == []
