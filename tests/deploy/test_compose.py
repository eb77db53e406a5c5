"""compose.yaml is valid, and its parts fit each other. No container is started."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from levbag.config.kafka import reveal
from levbag.config.loading import load_config
from tests.support.data import CHECKOUT


@pytest.fixture(scope="module")
def services(need):
    command = [
        need("docker-compose"),
        "--file",
        CHECKOUT / "compose.yaml",
        "config",
        "--format=json",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def files_of(service):
    mounts = [mount for mount in service.get("volumes", []) if mount["type"] == "bind"]
    return {Path(mount["target"]).name: Path(mount["source"]) for mount in mounts}


def test_every_mounted_file_exists_and_no_port_is_open_to_the_network(services):
    for service in services.values():
        assert all(file.is_file() for file in files_of(service).values())
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))


def test_the_service_reads_what_the_producer_sends(services):
    config = load_config(files_of(services["levbag"])["levbag.yaml"])
    flags = dict(flag.split("=") for flag in services["producer"]["command"][2:])

    assert config.input_topics == [flags["--topic"], flags["--labels-topic"]]
    assert reveal(config.kafka)["bootstrap.servers"] == flags["--bootstrap"]
    assert flags["--bootstrap"] in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]


def test_prometheus_takes_its_files_and_scrapes_the_service(services, tmp_path):
    if not shutil.which("promtool"):
        pytest.skip("no promtool: install Prometheus")
    for name, file in files_of(services["prometheus"]).items():
        shutil.copy(file, tmp_path / name)
    listen = load_config(files_of(services["levbag"])["levbag.yaml"]).http.listen

    subprocess.run(["promtool", "check", "config", tmp_path / "prometheus.yml"], check=True)

    (job,) = yaml.safe_load((tmp_path / "prometheus.yml").read_text())["scrape_configs"]
    assert job["static_configs"] == [{"targets": [listen.replace("0.0.0.0", "levbag")]}]
