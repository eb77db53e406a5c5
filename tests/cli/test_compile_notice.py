"""The commands say that they are compiling only when they are."""

import subprocess
import sys

import numba

from levbag.cli.progress import compile_learners
from levbag_core import model


def test_a_new_process_with_a_filled_cache_says_nothing():
    code = "from levbag.cli.progress import compile_learners; compile_learners()"
    for _ in range(2):  # The first may have to fill the cache.
        run = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert run.stderr == b""


def test_a_compile_is_announced_however_short(monkeypatch, capsys):
    monkeypatch.setattr(model, "warm_up", numba.njit(lambda: 1))
    compile_learners()
    assert capsys.readouterr().err.count("Compiling the learners") == 1
