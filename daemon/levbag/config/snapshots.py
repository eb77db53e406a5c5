"""The settings of `snapshots`."""

from pydantic import Field, SecretStr

from levbag.config.section import ConfigSection
from levbag.config.storage import StorageUrl
from levbag.config.units import Seconds


class SnapshotsConfig(ConfigSection):
    """Where snapshots go, how often they are taken, and how many are kept."""

    url: StorageUrl | None = None
    """Where to store snapshots: a folder, or an `s3://`, `gs://`, `az://` or `file://` URL. They go
    under `<name>/` there. By default `<state_dir>/snapshots`."""
    options: dict[str, SecretStr] = {}
    """The bucket's endpoint, region or credentials, if the environment doesn't provide them."""
    every: Seconds = 60
    """The time between snapshots. No snapshot is taken while nothing is added to the journal."""
    keep: int = Field(default=5, ge=2)
    """How many of the most recent snapshots to keep."""
    keep_hourly: int = Field(default=24, ge=0)
    """Also keep the first snapshot of each hour, for this many hours, to roll back to."""
    keep_daily: int = Field(default=7, ge=0)
    """Also keep the first snapshot of each day (in UTC), for this many days."""
