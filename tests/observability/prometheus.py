"""Prometheus's two programs: a server on loopback, and promtool."""

import json
import shutil
import subprocess
import urllib.error
import urllib.parse
import urllib.request

import pytest
import yaml

from tests.support.ports import free_port
from tests.support.process import ServerProcess

_without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")),
    reason="prometheus and promtool are not on the PATH: Debian's prometheus package has both",
)


def promtool(*arguments, stdin=""):
    """Its output. Fails with that unless promtool is content."""
    done = subprocess.run(
        ["promtool", *arguments], input=stdin, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def run_rule_test(folder, series, rules=(), every="1m", **checks):
    """`promtool test rules` on made-up series: values by selector, with a sample `every` apart."""
    (folder / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "g", "rules": rules}]}))
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {"interval": every, "input_series": inputs, **checks}
    suite = {"rule_files": ["rules.yaml"], "evaluation_interval": every, "tests": [test]}
    (folder / "test.yaml").write_text(yaml.safe_dump(suite))
    assert "SUCCESS" in promtool("test", "rules", folder / "test.yaml")


class Prometheus(ServerProcess):
    """Scrapes the addresses twice a second, and evaluates any `groups` of rules."""

    def __init__(self, folder, targets, groups=()):
        super().__init__(folder / "prometheus.log")
        self._address = f"127.0.0.1:{free_port()}"
        job = {"job_name": "any", "static_configs": [{"targets": targets}]}
        config = {"global": {"scrape_interval": "500ms"}, "scrape_configs": [job]}
        config["rule_files"] = ["rules.yaml"]
        (folder / "rules.yaml").write_text(yaml.safe_dump({"groups": list(groups)}))
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))

    def start(self):
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        self._spawn(["prometheus", *flags, f"--web.listen-address={self._address}"])
        return self

    def now(self, query):
        """The query's series, each as its labels and its value."""
        result = self._ask("query", query=query)["result"]
        return [(series["metric"], float(series["value"][1])) for series in result]

    def between(self, query, start, end):
        """The query's series, each as its labels and its values, two a second."""
        result = self._ask("query_range", query=query, start=start, end=end, step=0.5)["result"]
        return [(series["metric"], [float(v) for _, v in series["values"]]) for series in result]

    def firing(self):
        """The alerts that fire now, each with its `labels` and the time `activeAt`."""
        return [alert for alert in self._ask("alerts")["alerts"] if alert["state"] == "firing"]

    def label_values(self, selector, label):
        return self._ask(f"label/{label}/values", **{"match[]": selector})

    def _ask(self, route, **parameters):
        url = f"http://{self._address}/api/v1/{route}?{urllib.parse.urlencode(parameters)}"
        try:
            with _without_proxy.open(url, timeout=30) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as error:
            if error.code == 503:  # It is starting.
                raise
            raise AssertionError(f"{parameters}: {error.read().decode()}") from None
