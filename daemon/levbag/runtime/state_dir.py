"""The replica's folder on local disk."""

import fcntl
import hashlib
import os
import socket
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from levbag.errors import Failure


@contextmanager
def claim(folder: Path) -> Iterator[str]:
    """Keeps other processes out of `folder`. Yields the replica's id, which lasts with the disk."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context((folder / "replica").open("a+b", buffering=0))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            file.seek(0)
            if not (replica_id := file.read().decode(errors="ignore").strip()).isalnum():
                replica_id = uuid.uuid4().hex
                file.truncate(0)
                file.write(replica_id.encode())
        except BlockingIOError:
            raise Failure(
                f"Another levbag is using {folder}. Give each replica a state_dir of its own."
            ) from None
        except OSError as error:
            raise Failure(
                f"Cannot write to {folder}: {error.strerror}. Set state_dir to a writable folder."
            ) from error
        # Two replicas with one id would put each other out for ever, so a copied disk gets another.
        place = f"{replica_id} {socket.gethostname()} {folder.resolve()}"
        yield hashlib.sha256(os.fsencode(place)).hexdigest()[:32]
