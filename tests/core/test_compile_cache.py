"""The disk cache of compiled code, tried on a copy of the package with one tiny entry point."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import levbag_core

CALLEE = """
from levbag_core.compiled.jit import inline
@inline
def answer(): return {}
"""
CALLER = """
from levbag_core.callee import answer
from levbag_core.compiled.jit import entry_point
@entry_point
def ask(): return answer()
"""
# Permissions don't bind root, so a read-only folder is one in which the cache's probe fails.
READ_ONLY = """
import tempfile
def refuse(*args, **kwargs): raise PermissionError("read-only file system")
tempfile.TemporaryFile = refuse
"""
ASK = "from levbag_core.caller import ask; print(ask(), len(ask.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "levbag_core"
    source = Path(levbag_core.__file__).parent
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "callee.py").write_text(CALLEE.format(1))
    (copy / "caller.py").write_text(CALLER)
    return copy


def python(folder, code):
    environment = os.environ | {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(folder / "home")}
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).strip()


def ask(package, prelude=""):
    """The entry point's answer, and whether it came from the cache."""
    answer, cache_hits = python(package.parent, prelude + ASK).split()
    return int(answer), cache_hits == "1"


def test_a_change_in_another_file_is_never_served_stale(package):
    assert [ask(package), ask(package)] == [(1, False), (1, True)]
    (package / "callee.py").write_text(CALLEE.format(2))
    assert ask(package) == (2, False)


def test_a_compile_is_announced_once_and_a_load_from_the_cache_never(package):
    code = """
from levbag_core.caller import ask
from levbag_core.compiled.notice import on_compile
with on_compile(lambda: print("compiling")):
    print(ask())
"""
    assert python(package.parent, code).split() == ["compiling", "1"]
    assert python(package.parent, code).split() == ["1"]


def test_an_unwritable_package_caches_in_the_users_folder(package):
    (package / "__pycache__").touch()
    assert [ask(package), ask(package)] == [(1, False), (1, True)]
    assert list((package.parent / "home" / "levbag").iterdir())


def test_with_nowhere_to_write_it_compiles_or_reads_a_filled_cache(package):
    assert ask(package, READ_ONLY) == (1, False)
    assert ask(package) == (1, False)
    assert ask(package, READ_ONLY) == (1, True)


def test_a_damaged_cache_is_replaced(package):
    ask(package)
    for path in (package / "__pycache__").iterdir():
        path.write_bytes(path.read_bytes()[:40])
    assert [ask(package), ask(package)] == [(1, False), (1, True)]


@pytest.mark.parametrize(
    ("modules", "heavy"),
    [("levbag_core.settings", "numpy"), ("levbag_core.archive, levbag_core.generators", "numba")],
)
def test_light_modules_stay_light(package, modules, heavy):
    code = f"import sys, {modules}; print({heavy!r} in sys.modules)"
    assert python(package.parent, code) == "False"
