"""The dashboard's queries and the alert rules, read from the files that users get."""

import json
import re
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
DASHBOARD_FILE = ROOT / "helm/levbag/files/dashboard.json"
ALERTS_FILE = ROOT / "helm/levbag/files/alerts.yaml"

DASHBOARD = json.loads(DASHBOARD_FILE.read_text())
PANELS = [
    panel
    for item in DASHBOARD["panels"]
    for panel in (item["panels"] if item["type"] == "row" else [item])
]
# By the panel's or annotation's title, and the legend.
QUERIES = {
    (panel["title"], target["legendFormat"]): target["expr"]
    for panel in PANELS
    for target in panel["targets"]
} | {(marks["name"], ""): marks["expr"] for marks in DASHBOARD["annotations"]["list"]}

ALERTS = {
    rule["alert"]: rule
    for group in yaml.safe_load(ALERTS_FILE.read_text())["groups"]
    for rule in group["rules"]
}


def as_grafana_sends(query, model, rate_interval):
    return query.replace("$model", model).replace("$__rate_interval", rate_interval)


def selectors(query):
    """Each selector of levbag's metrics, as a pattern for their names and its matchers."""
    pattern = r'(?:\{__name__=~"([^"]+)"|(levbag_\w+))\{?((?:(?<=[{"])[^}]*)?)'
    return [(names or name, matchers) for names, name, matchers in re.findall(pattern, query)]
