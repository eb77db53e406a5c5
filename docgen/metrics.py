"""The table of metrics, from the registry that the service exports."""

from collections.abc import Iterator, Sequence
from typing import Any

from docgen.markdown import code, prose, table
from levbag.observability.metrics import Metrics


def parts() -> dict[str, str]:
    return {"metrics": table(("Metric", "Type", "Labels", "Description"), _rows())}


def _rows() -> Iterator[Sequence[str]]:
    # A metric that has no series yet shows its labels only in the library's private attributes.
    collectors: list[Any] = list(Metrics("any").registry._collector_to_names)
    for collector in collectors:
        for family in collector.collect():
            if family.name.startswith("levbag_"):
                name = family.name + ("_total" if family.type == "counter" else "")
                labels = getattr(collector, "_labelnames", None) or family._labelnames
                own = ", ".join(code(label) for label in labels if label != "model")
                yield code(name), family.type, own, prose(family.documentation)
