"""The list of public names, and the names in today's code. Run it to add the new ones."""

from pathlib import Path

from levbag.cli.main import app
from levbag.config.schema import Config
from levbag.observability.http import serving
from levbag.observability.monitor import Monitor
from tests.support.helm import CHART
from tests.upgrade.names import names_of

LIST = Path(__file__).with_name("public-names.txt")
_HEADING = "# Users rely on these names, so no line may change or go. `make names` adds new ones.\n"


def listed():
    return {line for line in LIST.read_text().splitlines() if not line.startswith("#")}


def in_the_code():
    monitor = Monitor("m")
    with serving("127.0.0.1:0", monitor) as port:
        return names_of(app, Config, monitor.metrics.registry, port, CHART)


if __name__ == "__main__":
    old = listed()
    new = in_the_code() - old
    LIST.write_text(_HEADING + "".join(f"{name}\n" for name in sorted(old | new)))
    print(*sorted(new), f"Added {len(new)} names.", sep="\n")
