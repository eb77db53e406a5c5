"""Builds the image with buildah, and runs it. `make test-image` runs this file, and CI doesn't."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.data import CHECKOUT
from tests.support.service import Service
from tests.support.topics import create_topic, read_committed, send, unique_name

pytestmark = pytest.mark.timeout(1800)

# What a container runtime does for `--read-only`, which `buildah run` lacks.
ENTER_READ_ONLY = """
    root=$1 folder=$2 user=$3 workdir=$4; shift 4
    mount --bind -o ro "$root" "$root"
    mount -t proc proc "$root/proc"
    mount --rbind /dev "$root/dev"
    mount -t tmpfs tmpfs "$root/tmp"
    mount --bind "$folder/volume" "$root$workdir"
    exec chroot --userspec "$user" "$root" env --chdir "$workdir" "$@"
"""


def output(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout.strip()


def megabytes(folder):
    return int(output("du", "--summarize", "--block-size=MB", folder).split("MB")[0])


class Image:
    """The image, and a container of it, in a store of their own. No registry is asked."""

    def __init__(self, store, base):
        self._store = ["--root", store / "root", "--runroot", store / "run", "--storage-driver=vfs"]
        empty = self.buildah("from", "scratch")
        self.buildah("add", empty, base, "/")
        self.buildah("commit", "--rm", empty, "localhost/base")
        # The build reaches packages as this machine does.
        access = ["--volume=/etc/ssl/certs:/etc/ssl/certs:ro"]
        if Path("/etc/pip.conf").exists():
            access.append("--secret=id=pip,src=/etc/pip.conf")
        options = ["--isolation=chroot", "--pull-never", "--build-arg=BASE=localhost/base"]
        self.buildah("build", *options, *access, "--tag=localhost/levbag", CHECKOUT)
        self.container = self.buildah("from", "--pull-never", "localhost/levbag")
        self.root = Path(self.buildah("mount", self.container))
        self.config = json.loads(self.buildah("inspect", self.container))["OCIv1"]["config"]

    def buildah(self, *arguments):
        return output("buildah", *self._store, *arguments)

    def run(self, *command):
        return self.buildah("run", "--isolation=chroot", self.container, "--", *command)


class Container(Service):
    """The image's entry point as process 1, on a read-only root with a volume."""

    def __init__(self, image, config, folder):
        super().__init__(config | {"state_dir": "state"}, folder)
        self._image = image
        self.volume = self.folder / "volume"
        self.volume.mkdir()
        os.chown(self.volume, *map(int, image.config["User"].split(":")))

    def start(self):
        config = self._image.config
        (self.volume / "levbag.yaml").write_text(yaml.safe_dump(self.config))
        unshare = ["unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", ENTER_READ_ONLY, "-"]
        place = [self._image.root, self.folder, config["User"], config["WorkingDir"]]
        command = [*config["Entrypoint"], "run", "--config", "levbag.yaml"]
        self._spawn([*unshare, *place, *command], dict(v.split("=", 1) for v in config["Env"]))
        return self

    @property
    def first_process(self):
        pid = self.process.pid
        return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())

    def stop(self, timeout=60):
        os.kill(self.first_process, signal.SIGTERM)
        return self.wait(timeout)


@pytest.fixture(scope="module")
def base():
    """A small Debian with Python, made once."""
    if os.geteuid() or not all(map(shutil.which, ("buildah", "debootstrap"))):
        pytest.fail("run this as root, with buildah and debootstrap installed", pytrace=False)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "levbag"
    if not (folder := cache / "bookworm").exists():
        partial = cache / "bookworm.partial"
        shutil.rmtree(partial, ignore_errors=True)
        packages = "--include=python3,python3-venv,ca-certificates"
        output("debootstrap", "--variant=minbase", packages, "bookworm", partial)
        output("chroot", partial, "apt-get", "clean")
        partial.rename(folder)
    return folder


@pytest.fixture(scope="module")
def image(base, tmp_path_factory):
    store = tmp_path_factory.mktemp("buildah")
    try:
        image = Image(store, base)
        print(f"\nThe image adds {megabytes(image.root) - megabytes(base)} MB to its base")
        yield image
    finally:
        shutil.rmtree(store, ignore_errors=True)


def test_the_demo_runs_as_the_images_own_user(image):
    assert image.run("id", "-u") == "10001"
    summary = image.run(*image.config["Entrypoint"], "demo", "--seconds", "5")
    assert re.search(r"Learned [1-9][\d,]* events", summary)


def test_every_package_is_at_its_locked_version(image):
    def spelled(name):
        return re.sub(r"[-_.]+", "-", name).lower()

    lock = re.findall(r"^(\S+)==(\S+)", (CHECKOUT / "requirements.lock").read_text(), re.MULTILINE)
    folders = image.root.glob("opt/levbag/lib/*/site-packages/*.dist-info")
    installed = {(spelled(name), v) for name, v in (each.stem.split("-") for each in folders)}

    assert {name for name, _ in installed - set(lock)} == {"levbag"}


def test_nothing_of_the_build_is_left(image):
    for path in ("source", "etc/pip.conf", "opt/levbag/bin/pip"):
        assert not (image.root / path).exists()


def test_it_serves_on_a_read_only_root_without_compiling_and_stops_cleanly(
    image, bootstrap, tmp_path
):
    name = unique_name("image")
    events = create_topic(bootstrap, f"{name}-events")
    config = {"name": name, "kafka": {"bootstrap.servers": bootstrap}, "topics": {"events": events}}
    config["late_labels"] = {"max_wait": "1h"}
    send(bootstrap, events, [{"id": n, "x": n, "label": n % 2} for n in range(100)])

    with Container(image, config, tmp_path) as container:
        container.wait_leading()
        mounts = Path(f"/proc/{container.first_process}/mounts").read_text()
        assert re.search(r"^\S+ / \S+ ro\b", mounts, re.MULTILINE)
        assert len(read_committed(bootstrap, f"{name}-predictions", 100)) == 100
        assert container.stop() == 0
        assert list(container.volume.glob("state/snapshots/*/*.levbag"))

        assert container.start().wait_leading().status()["learned"] == 100
        assert container.stop() == 0
    assert not list(container.volume.rglob("*.nbc"))


def test_the_compiled_code_is_for_a_family_of_cpus(image):
    indexes = list(image.root.glob("opt/levbag/lib/*/site-packages/levbag_core/__pycache__/*.nbi"))

    assert indexes
    assert all(re.search(rb"x86-64-v3|generic", index.read_bytes()) for index in indexes)
