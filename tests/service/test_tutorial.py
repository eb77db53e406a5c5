"""Runs each tutorial's steps as the page has them, and compares their output with the page's."""

import shutil
from pathlib import Path

import pytest

from tests.support.tutorial import TutorialRunner, agrees

TUTORIALS = sorted((Path(__file__).parents[2] / "docs/tutorials").glob("*.md"))

MIXED_PAGE = """\
## What you need

```sh
exit 1
```

## 1. Count

Save this as `count.txt`:

```text
20
```

```pycon
>>> count = int(open("count.txt").read())
```

```sh
echo 1 \\
  > more.txt
cat > most.txt <<END
2
END
```

## 2. Add

```pycon
>>> count + int(open("more.txt").read())
21
```

```console
$ cat count.txt most.txt |
  sort -n
2
20
```
"""


@pytest.mark.skipif(
    not all(map(shutil.which, ("kcat", "curl", "jq"))), reason="kcat, curl or jq is not installed"
)
@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_the_tutorial_goes_as_the_page_says(page, bootstrap, tmp_path):
    TutorialRunner(tmp_path, bootstrap).follow(page.read_text())


@pytest.mark.parametrize(
    ("output", "verdict"),
    [
        ("a\nb\nrecall 75.00% of 12 in 3 s\n", True),
        ("recall 70.00% of 12 in 3 s\nNote: a guess\n", True),
        ("recall 55.00% of 12 in 3 s\n", False),
        ("recall 70.00% of 13 in 3 s\n", False),
        ("recall 70.00% of 12 in 3 s\nWarning: a leak\n", False),
    ],
)
def test_only_notes_and_what_the_page_leaves_out_may_differ(output, verdict):
    assert agrees("...\nrecall 70.00% of 12 in ...\n", output) is verdict


def test_a_note_that_the_page_shows_must_come():
    assert agrees("Note: saved 3\n", "Note: a guess\nNote: saved 3\n")
    assert not agrees("Note: saved 3\n", "Note: a guess\n")


def test_files_python_and_commands_are_taken_in_page_order(tmp_path):
    TutorialRunner(tmp_path, "no broker").follow(MIXED_PAGE)
    assert (tmp_path / "most.txt").read_text() == "2\n"


@pytest.mark.parametrize(
    ("right", "wrong", "report"),
    [
        ("\n21\n", "\n22\n", "Expected:\n +22"),
        ("sort -n", "sort -rn", "The page shows"),
        ("echo 1", "false", "exit status is 1"),
    ],
)
def test_a_step_that_goes_otherwise_fails(right, wrong, report, tmp_path):
    with pytest.raises(AssertionError, match=report):
        TutorialRunner(tmp_path, "no broker").follow(MIXED_PAGE.replace(right, wrong))
