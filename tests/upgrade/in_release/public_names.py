"""Prints the release's public names, one a line. It runs in that release, given its chart."""

import runpy
import sys
from pathlib import Path

from levbag.cli.main import app
from levbag.config.schema import Config
from levbag.monitoring.http import serving
from levbag.monitoring.monitor import Monitor

# By its path, as the checkout must stay off sys.path here.
names_of = runpy.run_path(str(Path(__file__).parents[1] / "names.py"))["names_of"]

monitor = Monitor("m")
with serving("127.0.0.1:0", monitor) as port:
    print(*names_of(app, Config, monitor.metrics.registry, port, Path(sys.argv[1])), sep="\n")
