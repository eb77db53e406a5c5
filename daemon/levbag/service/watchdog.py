"""Ends a process in which no Python can run, so that it is restarted or a standby takes over.

librdkafka can deadlock as it drops a dead broker (its issue 5476). Some of the client's calls then
never return, and hold the interpreter's lock meanwhile, so no thread or signal handler could help.
"""

import faulthandler
import threading
import time

_FROZEN_SECONDS = 60.0  # far longer than any healthy call keeps the interpreter's lock
_RESET_EVERY = 1.0  # seconds
_STDERR = 2


def start_watchdog() -> None:
    """Once frozen, the process prints each thread's stack and exits with status 1."""
    threading.Thread(target=_keep_resetting, name="watchdog", daemon=True).start()


def _keep_resetting() -> None:
    while True:
        faulthandler.dump_traceback_later(_FROZEN_SECONDS, file=_STDERR, exit=True)
        time.sleep(_RESET_EVERY)
