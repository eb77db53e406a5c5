"""A route that fails answers 500, and leaves its cause in the log."""

import logging
from contextlib import closing
from http.client import HTTPConnection

from levbag.observability import http
from levbag.observability.monitor import Monitor


def status_of(port, route):
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", route)
        return connection.getresponse().status


def test_a_failing_route_is_logged_once_and_the_others_go_on(monkeypatch):
    logged, logger = [], logging.Logger("test")
    logger.addFilter(logged.append)
    monkeypatch.setattr(http, "_log", logger)
    monitor = Monitor("m")
    monitor.show_drift(lambda: {"x": 1 / 0})
    with http.serving("127.0.0.1:0", monitor) as port:
        routes = ["/metrics", "/metrics", "/healthz"]
        assert [status_of(port, route) for route in routes] == [500, 500, 200]
    assert [(entry.levelname, entry.exc_info[0]) for entry in logged] == [
        ("ERROR", ZeroDivisionError)
    ]
