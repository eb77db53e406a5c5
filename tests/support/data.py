"""Where the public data sets are."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


def data_folder() -> Path:
    """Return the folder that LEVBAG_DATA names, or the default one beside the checkout."""
    folder = Path(os.environ.get("LEVBAG_DATA") or CHECKOUT / "../shared/data").resolve()
    if not folder.is_dir():
        raise FileNotFoundError(
            f"no data sets in {folder}: set LEVBAG_DATA to their folder "
            "(see docs/how-to/development.md)"
        )
    return folder
