"""Builds a tiny site with the project's MkDocs settings."""

from pathlib import Path

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config
from mkdocs.exceptions import Abort

SETTINGS = Path(__file__).parents[2] / "mkdocs.yml"


def built(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    folders = {"docs_dir": str(root / "docs"), "site_dir": str(root / "site")}
    build(load_config(str(SETTINGS), nav=["how-to/run.md"], strict=True, **folders))
    return root / "site"


def test_files_outside_the_docs_are_in_the_site_and_so_are_those_that_they_link_to(tmp_path):
    site = built(
        tmp_path,
        {
            "docs/how-to/run.md": "# Run\n\n[Limits](../../README.md#limits)",
            "README.md": "## Limits\n\n[Run](docs/how-to/run.md#run), [values](chart/values.yaml)",
            "chart/values.yaml": "replicas: 1",
        },
    )

    assert 'href="../repository/index.html#limits"' in (site / "how-to/run.html").read_text()
    readme = (site / "repository/index.html").read_text()
    assert 'href="../how-to/run.html#run"' in readme
    assert 'href="chart/values.yaml"' in readme
    assert (site / "repository/chart/values.yaml").read_text() == "replicas: 1"


def test_a_step_may_hold_a_block_of_code(tmp_path):
    site = built(tmp_path, {"docs/how-to/run.md": "1. Run:\n\n    ```sh\n    make\n    ```\n"})

    assert '<code class="language-sh">make' in (site / "how-to/run.html").read_text()


@pytest.mark.parametrize(
    "files",
    [
        {"docs/how-to/run.md": "[Gone](../../gone.yaml)"},
        {"docs/how-to/run.md": "[Gone](../../README.md#gone)", "README.md": "# Here"},
        {"docs/how-to/run.md": "# Run", "docs/unlisted.md": "# Unlisted"},
    ],
    ids=["broken link", "broken anchor", "page not in the navigation"],
)
def test_a_mistake_fails_the_build(files, tmp_path):
    with pytest.raises(Abort, match="1 warnings"):
        built(tmp_path, files)
