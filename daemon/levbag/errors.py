"""Failures that we expect. Each is shown as one message with cause and cure, not a traceback."""


class Failure(Exception):
    """The work cannot go on, for a reason outside the program."""

    exit_status = 1


class BadUsage(Failure):
    """The command line, the config or an input file is at fault."""

    exit_status = 2


class TryLater(Failure):
    """Something is away that may come back. The service waits for it; a command gives up."""
