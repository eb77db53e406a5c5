"""`levbag snapshot`: look at the stored models, go back to one, or serve one from a file."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from levbag.cli import figures, progress
from levbag.cli.operate import AsJson, order_swap
from levbag.cli.serve import ConfigFile
from levbag.errors import BadUsage, Failure

if TYPE_CHECKING:
    from levbag.snapshots.snapshot import SnapshotId
    from levbag.snapshots.store import SnapshotStore

app = typer.Typer(
    no_args_is_help=True, help="List, inspect, pin, roll back to or import snapshots of the model."
)

Id = Annotated[
    str, typer.Argument(metavar="ID", help="A snapshot's id, from `levbag snapshot list`.")
]


@app.command("list")
def list_snapshots(config_file: ConfigFile, as_json: AsJson = False) -> None:
    """List the snapshots, newest first. Needs no broker."""
    from levbag.config.loading import load_config
    from levbag.snapshots.description import listing
    from levbag.snapshots.store import SnapshotStore, location_of

    config = load_config(config_file)
    store = SnapshotStore.of(config)
    pinned = store.pinned()
    rows = [listing(one, size, one in pinned) for one, size in store.sizes().items()]
    if as_json:
        print(json.dumps(rows))
    elif not rows:
        progress.say(f"There are no snapshots in {location_of(config)}.")
    else:
        width = max(len(row["id"]) for row in rows)
        print(f"{'ID':<{width}}  {'TAKEN':<20}  {'SIZE':>11}  PINNED")
        for row in rows:
            size, mark = figures.size(row["bytes"]), "  yes" if row["pinned"] else ""
            print(f"{row['id']:<{width}}  {row['taken']}  {size:>11}{mark}")


@app.command()
def inspect(name: Id, config_file: ConfigFile, as_json: AsJson = False) -> None:
    """Check a snapshot and show what it holds. Needs no broker."""
    from levbag.snapshots.description import contents, listing

    store = _open_store(config_file)
    snapshot_id, size = _find(store, name)
    about = listing(snapshot_id, size, snapshot_id in store.pinned())
    about |= contents(snapshot_id, store.load(snapshot_id))
    print(json.dumps(about, allow_nan=False) if as_json else "\n".join(_for_people(about)))


@app.command()
def rollback(
    name: Id,
    config_file: ConfigFile,
    as_json: AsJson = False,
    drop_labels_since: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="Also discard the labels that arrived since this time and have not been "
            "learned yet. Include the time zone, as in 2026-03-01T09:00:00Z.",
        ),
    ] = None,
) -> None:
    """Make the running service go back to the model in an earlier snapshot.

    Input offsets, and events that are waiting for labels, don't change.
    """
    _parse(name)
    if drop_labels_since is None:
        answer = order_swap(config_file, "rollback", name)
    else:
        since = _past_time(drop_labels_since)
        answer = order_swap(config_file, "rollback-and-drop-labels", name, since)
    print(json.dumps({"snapshot": name, "message": answer}) if as_json else answer)


@app.command()
def pin(name: Id, config_file: ConfigFile, as_json: AsJson = False) -> None:
    """Protect a snapshot from deletion until it is unpinned. Needs no broker."""
    _open_store(config_file).pin(_parse(name))
    said = f"Pinned {name}. It is kept until `levbag snapshot unpin`."
    print(json.dumps({"snapshot": name, "pinned": True}) if as_json else said)


@app.command()
def unpin(name: Id, config_file: ConfigFile, as_json: AsJson = False) -> None:
    """Let retention delete a snapshot again. Needs no broker."""
    store = _open_store(config_file)
    snapshot_id, _ = _find(store, name)
    said = f"Unpinned {name}." if snapshot_id in store.pinned() else f"{name} was not pinned."
    store.unpin(snapshot_id)
    print(json.dumps({"snapshot": name, "pinned": False}) if as_json else said)


@app.command("import")
def import_model(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A saved model, such as one from `levbag evaluate --save`, or a snapshot file.",
        ),
    ],
    config_file: ConfigFile,
    as_json: AsJson = False,
    as_challenger: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Run the model as a challenger with this name. The champion's predictions "
            "are still the ones that are served.",
        ),
    ] = None,
) -> None:
    """Load a model that was trained elsewhere into the running service.

    The service predicts with the model, and continues to train it.
    """
    from levbag.config.loading import load_config
    from levbag.control.importing import check_challenger_name, fitted
    from levbag.models.artifact import open_trained
    from levbag.models.spec import ModelSpec
    from levbag.snapshots.store import SnapshotStore

    config = load_config(config_file)
    if as_challenger is not None:
        check_challenger_name(as_challenger)
    try:
        data = file.read_bytes()
        trained = open_trained(data)
        trained.restore()  # So that no leader finds out only once it has let go of its own model.
        fitted(trained, ModelSpec.of(config), challenger=as_challenger)
    except OSError as error:
        raise BadUsage(f"Cannot read {file}: {error.strerror}.") from error
    except BadUsage as error:
        raise BadUsage(f"Cannot import {file}: {error}.") from error
    with SnapshotStore.of(config).uploaded(data) as upload:
        if as_challenger is None:
            answer = order_swap(config_file, "import", upload)
        else:
            answer = order_swap(config_file, "import-challenger", upload, challenger=as_challenger)
    print(json.dumps({"file": str(file), "message": answer}) if as_json else answer)


def _open_store(config_file: Path) -> "SnapshotStore":
    from levbag.config.loading import load_config
    from levbag.snapshots.store import SnapshotStore

    return SnapshotStore.of(load_config(config_file))


def _parse(name: str) -> "SnapshotId":
    from levbag.snapshots.snapshot import SnapshotId

    if (snapshot_id := SnapshotId.parse(name)) is None:
        raise BadUsage(f"{name!r} is not a snapshot's id. See `levbag snapshot list`.")
    return snapshot_id


def _past_time(text: str) -> int:
    """The value of --drop-labels-since, in milliseconds since 1970."""
    now = datetime.now(UTC)
    about, example = f"--drop-labels-since {text!r}", f"{now:%Y-%m-%dT%H:%M:%SZ}"
    try:
        time = datetime.fromisoformat(text.strip().upper())
    except ValueError as error:
        raise BadUsage(f"{about} is not a time ({error}). Give one like {example}.") from error
    if time.tzinfo is None:
        raise BadUsage(
            f"{about} has no time zone. Give a time of day that ends in Z for UTC or in an offset "
            f"such as +02:00, like {example}."
        )
    if time > now:
        raise BadUsage(f"{about} is in the future, so it would drop nothing. It is now {example}.")
    return int(time.timestamp() * 1000)


def _find(store: "SnapshotStore", name: str) -> tuple["SnapshotId", int]:
    snapshot_id = _parse(name)
    if (size := store.sizes().get(snapshot_id)) is None:
        raise Failure(f"There is no snapshot {snapshot_id}. See `levbag snapshot list`.")
    return snapshot_id, size


def _for_people(about: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    """A line for each value, and an indented block for each section."""
    for key, value in about.items():
        if isinstance(value, dict) and value:
            yield progress.printable(f"{indent}{key}")
            yield from _for_people(value, f"{indent}  ")
        else:
            yield progress.printable(f"{indent + key:<22} {_shown(value)}")


def _shown(value: object) -> str:
    if value is None or value in ([], {}):
        return "-"
    if isinstance(value, float):
        return f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
