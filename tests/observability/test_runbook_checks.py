"""The queries and panels that the runbook sends its reader to exist."""

import re

import yaml

from tests.observability.prometheus import needs_prometheus, promtool
from tests.observability.shipped import PANELS, ROOT

RUNBOOK = (ROOT / "docs/runbook.md").read_text()


@needs_prometheus
def test_prometheus_accepts_every_query(tmp_path):
    queries = re.findall(r"```promql\n(.*?)```", RUNBOOK, re.DOTALL)
    rules = [{"record": f"query:{n}", "expr": query} for n, query in enumerate(queries)]
    file = tmp_path / "rules.yaml"
    file.write_text(yaml.safe_dump({"groups": [{"name": "runbook", "rules": rules}]}))

    assert queries
    assert f"{len(queries)} rules found" in promtool("check", "rules", file)


def test_every_metric_that_it_names_exists():
    reference = (ROOT / "docs/reference/metrics.md").read_text()
    named = {name.removesuffix("_bucket") for name in re.findall(r"\blevbag_\w+", RUNBOOK)}

    assert named
    assert named <= set(re.findall(r"^\| `(levbag_\w+)`", reference, re.MULTILINE))


def test_every_panel_that_it_names_is_on_the_dashboard():
    lists = re.findall(r'panels? ((?:"[^"]+"(?:, | and )?)+)', " ".join(RUNBOOK.split()))
    named = {title for one in lists for title in re.findall(r'"([^"]+)"', one)}

    assert named
    assert named <= {panel["title"] for panel in PANELS}
