"""Commands that the leader carries out."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from levbag.cli.serve import ConfigFile
from levbag.errors import BadUsage, Failure

if TYPE_CHECKING:
    from levbag.control.commands import Action

_RESET_GOOD_FOR = 3600  # seconds
_RESET_WAIT = 3
# Seconds. The command outlasts a failover, and has expired well before we stop waiting.
_SWAP_GOOD_FOR = 20
_SWAP_WAIT = 40
_NEW_SINCE_0_1 = {  # by action, as the operator knows it
    "rollback-and-drop-labels": "--drop-labels-since",
    "import-challenger": "--as-challenger",
    "remove-challenger": "remove-challenger",
}

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="A challenger's name.")]


def promote(name: Name, config_file: ConfigFile, as_json: AsJson = False) -> None:
    """Make a challenger the champion, the model whose predictions are served.

    The previous champion keeps learning, as the challenger `former`.
    """
    _order_for_challenger(config_file, "promote", name, as_json)


def remove_challenger(name: Name, config_file: ConfigFile, as_json: AsJson = False) -> None:
    """Remove an imported challenger, or the challenger `former`.

    To remove a challenger that the config lists, delete its entry there.
    """
    _order_for_challenger(config_file, "remove-challenger", name, as_json)


def _order_for_challenger(config_file: Path, action: "Action", name: str, as_json: bool) -> None:
    """Only the leader knows all the names, as an imported challenger needs no entry."""
    from levbag.config.loading import load_config
    from levbag.config.schema import FORMER
    from levbag.control.commands import NO_CHALLENGER
    from levbag.control.importing import check_challenger_name

    is_listed = name in (*load_config(config_file).challengers, FORMER)
    if not is_listed:
        check_challenger_name(name)
    try:
        answer = order_swap(config_file, action, name)
    except Failure as error:
        if str(error).startswith(NO_CHALLENGER) and not is_listed:
            raise BadUsage(str(error)) from error
        raise
    print(json.dumps({"challenger": name, "message": answer}) if as_json else answer)


def reset(
    config_file: ConfigFile,
    skip_lost_input: Annotated[
        bool,
        typer.Option(
            "--skip-lost-input",
            help="Skip the input that Kafka no longer has. If the journal is lost, continue "
            "from the newest snapshot.",
        ),
    ] = False,
    fresh_model: Annotated[
        bool,
        typer.Option(
            "--fresh-model", help="Continue from the current input offsets with an empty model."
        ),
    ] = False,
) -> None:
    """Tell a service that stopped because of lost input or state how to continue.

    The command applies once. Start the service within an hour.
    """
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


def order_swap(
    config_file: Path,
    action: "Action",
    subject: str,
    labels_since: int = 0,
    challenger: str | None = None,
) -> str:
    """The answer of a leader that is running now."""
    details = subject, labels_since, challenger
    answer = order(config_file, action, _SWAP_GOOD_FOR, _SWAP_WAIT, *details)
    if answer is None:
        sign = "challengers in its /status have changed"
        if action not in ("import-challenger", "remove-challenger"):
            sign = "generation in its /status has risen"
        message = (
            f"No leader answered in {_SWAP_WAIT} seconds. The command has expired, so none "
            f"will take it up later. If a leader is running, see whether the {sign}; "
            "otherwise start the service, and ask again."
        )
        if action in _NEW_SINCE_0_1:
            message += (
                f" A leader of an earlier release passes over {_NEW_SINCE_0_1[action]} and "
                "changes nothing: upgrade it first."
            )
        raise Failure(message)
    return answer


def order(
    config_file: Path,
    action: "Action",
    good_for: float,
    wait: float,
    subject: str | None = None,
    labels_since: int = 0,
    challenger: str | None = None,
) -> str | None:
    """The leader's answer, or None if none came. Raises `Failure` if the leader refuses."""
    from levbag.cli.wiring import build_context
    from levbag.config.loading import load_config
    from levbag.control.commands import Command, ask
    from levbag.runtime.topics import ensure_topics

    config = load_config(config_file)
    context = build_context(config)
    journal = ensure_topics(config, context.topics)[config.journal_topic]
    command = Command.new(action, journal.id, good_for, subject, labels_since, challenger)
    answer = ask(config, context.connection, command, wait)
    if answer is not None and not answer.done:
        raise Failure(answer.message)
    return None if answer is None else answer.message
