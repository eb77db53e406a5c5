"""The written pages agree with the code. tests/docgen has the generated ones."""

import re
from pathlib import Path

import pytest
import yaml

from levbag.batch.refusals import Reason
from levbag.config.loading import validate_config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def first_column(page, heading):
    """The code in the first column of the tables under a heading."""
    section = (ROOT / "docs" / page).read_text().partition(f"\n## {heading}\n")[2]
    return set(re.findall(r"^\| `([^`{]+)", section.partition("\n## ")[0], re.MULTILINE))


def test_every_dead_letter_reason_is_documented():
    assert first_column("reference/events.md", "Dead letters") == set(Reason)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_whole_configs_are_valid(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for example in re.findall(r"```yaml\n( *name: .*?)```", text, re.DOTALL):
        assert validate_config(yaml.safe_load(example)).name
