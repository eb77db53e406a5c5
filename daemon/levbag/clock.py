"""The system's clocks, as an object that a test can replace."""

import time


class Clock:
    """Tells the time and sleeps, for code whose behaviour depends on how much time has passed."""

    def monotonic(self) -> float:
        """Seconds from an arbitrary start, for timeouts."""
        return time.monotonic()

    def timestamp(self) -> int:
        """The wall time as Kafka gives it: milliseconds since 1970."""
        return round(time.time() * 1000)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
