"""Finds levbag's public names. It also runs on the release, so it is handed levbag's parts."""

import json
import re
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection
from importlib.resources import files

from typer.main import get_command


def names_of(app, config_model, registry, port, chart):
    """A line for each name, as in public-names.txt. `port` is where the service's routes answer."""
    config = config_model.model_json_schema()
    values = json.loads((chart / "values.schema.json").read_text())
    values["properties"]["config"] = {}  # Its keys are the config's.
    return {
        *_commands(get_command(app), "levbag"),
        *(f"config {key}" for key in _keys(config, config["$defs"])),
        *(f"chart {key}" for key in _keys(values, values["$defs"])),
        *_metrics(registry),
        *_routes(port),
    }


def _commands(command, path):
    yield f"command {path}"
    for parameter in command.params:
        if parameter.param_type_name == "option":
            yield from (f"flag {path} {flag}" for flag in parameter.opts + parameter.secondary_opts)
    for name, child in getattr(command, "commands", {}).items():
        yield from _commands(child, f"{path} {name}")


def _keys(schema, definitions, path=""):
    """The dotted keys of a JSON Schema, and the words that each takes. A user's own key is `*`."""
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        yield from _keys(definitions[schema["$ref"].rpartition("/")[2]], definitions, path)
    yield from (f"{path}={word}" for word in schema.get("enum", []) if word is not None)
    for name, child in schema.get("properties", {}).items():
        key = f"{path}.{name}".removeprefix(".")
        yield key
        yield from _keys(child, definitions, key)
    for child in [*schema.get("anyOf", []), schema.get("items")]:
        yield from _keys(child, definitions, path)
    for child in [
        schema.get("additionalProperties"),
        *schema.get("patternProperties", {}).values(),
    ]:
        yield from _keys(child, definitions, f"{path}.*")


def _metrics(registry):
    """A metric without a series yet shows its labels nowhere but in the library's attributes."""
    for collector in registry._collector_to_names:
        for family in collector.collect():
            if family.name.startswith("levbag_"):
                name = family.name + "_total" * (family.type == "counter")
                labels = getattr(collector, "_labelnames", None) or family._labelnames
                yield f"metric {name}{{{','.join(sorted(labels))}}} {family.type}"


def _routes(port):
    """Those of the paths written in the package that the server knows."""
    source = "".join(file.read_text() for file in files("levbag").rglob("*.py"))
    for path in set(re.findall(r'"(/[a-z][\w/-]*)"', source)):
        with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as server:
            server.request("GET", path)
            response = server.getresponse()
            response.read()
        if response.status != HTTPStatus.NOT_FOUND:
            yield f"route GET {path}"
