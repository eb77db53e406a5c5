"""Ends a process that is stuck in the Kafka client, so that a standby or a restart takes over.

librdkafka can deadlock as it drops a dead broker (its issue 5476). Some of the client's calls then
never return. A few keep the interpreter's lock too, so only faulthandler's timer can still act.
"""

import faulthandler
import sys
import threading
import time

from levbag.observability.monitor import Monitor

_STUCK_SECONDS = 60.0  # far longer than any call's timeout
_RESET_EVERY = 1.0  # seconds
_STDERR = 2


def start_watchdog(monitor: Monitor) -> None:
    """Call it on the loop's thread. A stuck process prints its stacks and exits with status 1."""
    watched = threading.get_ident(), monitor
    threading.Thread(target=_watch, args=watched, name="watchdog", daemon=True).start()


def _watch(loop_thread: int, monitor: Monitor) -> None:
    """Resets the timer unless the loop is in the same call to the client as a moment ago."""
    before = None
    while True:
        call = _kafka_call_of(loop_thread)
        now = call, monitor.last_beat
        if call is None or now != before:
            faulthandler.dump_traceback_later(_STUCK_SECONDS, file=_STDERR, exit=True)
        before = now
        time.sleep(_RESET_EVERY)


def _kafka_call_of(thread: int) -> tuple[str, int] | None:
    """The module and line that a thread is at, if that is where the client is called."""
    frame = sys._current_frames().get(thread)
    module = frame.f_globals.get("__name__", "") if frame else ""
    return (module, frame.f_lineno) if frame and module.startswith("levbag.kafka.") else None
