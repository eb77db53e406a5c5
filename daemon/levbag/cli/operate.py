"""Commands that the leader carries out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from levbag.cli.serve import ConfigFile
from levbag.errors import BadUsage, Failure

if TYPE_CHECKING:
    from levbag.service.control import Action

_RESET_GOOD_FOR = 3600  # seconds
_RESET_WAIT = 3


def reset(
    config_file: ConfigFile,
    skip_lost_input: Annotated[
        bool,
        typer.Option(
            "--skip-lost-input",
            help="Go on past what Kafka has lost. Without a journal, use the newest snapshot.",
        ),
    ] = False,
    fresh_model: Annotated[
        bool, typer.Option("--fresh-model", help="Go on from here with an empty model.")
    ] = False,
) -> None:
    """Tell the service, once, how to go on after it has stopped over lost input or state."""
    actions: list[Action] = []
    if fresh_model:
        actions.append("fresh-model")
    if skip_lost_input:
        actions.append("skip-lost-input")
    if not actions:
        raise BadUsage("Say how to go on: --skip-lost-input or --fresh-model.")
    for action in actions:
        answer = order(config_file, action, _RESET_GOOD_FOR, _RESET_WAIT)
        print(answer or f"Recorded --{action}. Start the service within an hour to carry it out.")


def order(
    config_file: Path, action: "Action", good_for: float, wait: float, snapshot: str | None = None
) -> str | None:
    """The leader's answer, or None if none came. Raises `Failure` if the leader refuses."""
    from levbag.cli.wiring import build_context
    from levbag.config.loading import load_config
    from levbag.service.control import Command, ask
    from levbag.service.topology import ensure_topics

    config = load_config(config_file)
    context = build_context(config)
    journal = ensure_topics(config, context.topics)[config.journal_topic]
    command = Command.new(action, journal.id, good_for, snapshot)
    answer = ask(config, context.connection, command, wait)
    if answer is not None and not answer.done:
        raise Failure(answer.message)
    return None if answer is None else answer.message
