"""What holds for every query, in the dashboard and the alerts alike."""

import re

import pytest

from levbag.observability.metrics import Metrics
from tests.observability.shipped import ALERTS, QUERIES, selectors

SUFFIXES = {"counter": ["_total"], "histogram": ["_bucket", "_count", "_sum"], "gauge": [""]}
IN_DASHBOARD = [selector for query in QUERIES.values() for selector in selectors(query)]
IN_ALERTS = [selector for rule in ALERTS.values() for selector in selectors(rule["expr"])]


def test_every_selector_names_a_metric_that_is_exported():
    families = Metrics("m").registry.collect()
    exported = [family.name + suffix for family in families for suffix in SUFFIXES[family.type]]
    for names, _ in IN_DASHBOARD + IN_ALERTS:
        found = [name for name in exported if re.fullmatch(names, name)]
        assert len(found) == names.count("|") + 1, names


@pytest.mark.parametrize(
    ("found", "matcher"),
    [(IN_DASHBOARD, 'model="$model"'), (IN_ALERTS, 'model=~".+"')],
    ids=["dashboard", "alerts"],
)
def test_every_selector_chooses_the_model_in_the_same_words(found, matcher):
    assert found
    assert [names for names, matchers in found if matcher not in matchers] == []


def test_no_panel_mixes_the_contenders():
    declared = vars(Metrics("m")).values()
    by_contender = [m._name for m in declared if "contender" in getattr(m, "_labelnames", ())]
    assert {"levbag_kappa", "levbag_learned"} <= set(by_contender)
    for title, query in QUERIES.items():
        for name, matchers in selectors(query):
            if name.removesuffix("_total") in by_contender:
                assert "contender" in matchers or "by (contender" in query, title
