"""Java programs fetched by Maven, and kept in the user's cache folder."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

OLDEST_JAVA = 17
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


class JavaUnavailable(Exception):
    """This machine lacks the Java or the Maven that a program needs."""


def classpath(pom: Path) -> str:
    """Return a class path of the pom's dependencies, fetching them the first time."""
    text = pom.read_text()
    if version := os.environ.get("LEVBAG_TEST_KAFKA"):
        text = re.sub("(?<=<kafka.version>)[^<]+", version, text)
    _require_java()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "levbag" / "jars"
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    folder = cache / f"{pom.name.partition('.')[0]}-{digest}"
    if not folder.is_dir():
        _fetch(pom, text, folder)
    return str(folder / "*")


def _require_java() -> None:
    cure = f"install Java {OLDEST_JAVA} or newer"
    if not shutil.which("java"):
        raise JavaUnavailable(f"java is not on the PATH: {cure}")
    banner = subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', banner)
    if not version or int(version[1]) < OLDEST_JAVA:
        raise JavaUnavailable(f"`java -version` says {banner.strip()!r}: {cure}")


def _fetch(pom: Path, text: str, folder: Path) -> None:
    if not shutil.which("mvn"):
        raise JavaUnavailable("mvn is not on the PATH: install Maven")
    print(f"Fetching the jars of {pom.name} into {folder}", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    # The folder appears by a rename, so an interrupted download never passes for a whole one.
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        jars = Path(scratch) / "jars"
        options = ["--batch-mode", "--quiet", "-DincludeScope=runtime", f"-DoutputDirectory={jars}"]
        (Path(scratch) / "pom.xml").write_text(text)
        maven = subprocess.run(
            ["mvn", *options, COPY_JARS], cwd=scratch, capture_output=True, text=True
        )
        if maven.returncode:
            raise RuntimeError(f"Maven could not fetch {pom.name}:\n{maven.stdout}{maven.stderr}")
        try:
            jars.rename(folder)
        except OSError:
            if not folder.is_dir():  # Otherwise another process fetched them at the same time.
                raise


if __name__ == "__main__":
    for each in sorted(Path(__file__).parent.parent.rglob("*.pom.xml")):
        classpath(each)
