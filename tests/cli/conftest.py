import sys

import pytest

from levbag.cli.main import main


@pytest.fixture
def levbag(tmp_path, monkeypatch, capsys):
    """Run a command in `tmp_path`; return its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["levbag", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run
