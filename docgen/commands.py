"""A section for each command, from the Typer app that also prints `--help`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from typer.main import get_command

from docgen.markdown import code, one_of, prose, table
from levbag.cli.main import app

_Rows = tuple[tuple[str, ...], ...]


def parts() -> dict[str, str]:
    commands = dict(_with_subcommands("levbag", get_command(app)))
    index = [
        (_link(path), _paragraphs(command)[0])
        for path, command in commands.items()
        if not _subcommands(command)
    ]
    blocks = [table(("Command", "What it does"), index)]
    first_with: dict[_Rows, str] = {}
    for path, command in commands.items():
        blocks += [f"## {path}", *_paragraphs(command), f"```text\n{_usage(path, command)}\n```"]
        for title, rows in _groups(command).items():
            # A titled group of options that several commands share is listed under the first.
            if title and first_with.setdefault(rows, path) != path:
                names = ", ".join(row[0] for row in rows)
                blocks.append(f"**{title}:** {names}, as for {_link(first_with[rows])}.")
            else:
                blocks += [f"**{title}:**"] if title else []
                blocks.append(table(("Argument or option", "Value", "Description"), rows))
    return {"commands": "\n\n".join(blocks)}


def _subcommands(command: Any) -> dict[str, Any]:
    return getattr(command, "commands", {})


def _with_subcommands(path: str, command: Any) -> Iterator[tuple[str, Any]]:
    yield path, command
    for name, child in _subcommands(command).items():
        yield from _with_subcommands(f"{path} {name}", child)


def _link(path: str) -> str:
    return f"[{code(path)}](#{path.replace(' ', '-')})"


def _paragraphs(command: Any) -> list[str]:
    return [prose(paragraph) for paragraph in command.help.split("\n\n")]


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _placeholder(parameter: Any) -> str:
    return str(parameter.metavar or parameter.name.upper())


def _usage(path: str, command: Any) -> str:
    words = [path, *(_placeholder(one) for one in command.params if _is_argument(one))]
    options = [one for one in command.params if not _is_argument(one)]
    words += [f"{one.opts[0]} {_placeholder(one)}" for one in options if one.required]
    if not all(one.required for one in options):
        words.append("[OPTIONS]")
    return " ".join([*words, "COMMAND"] if _subcommands(command) else words)


def _groups(command: Any) -> dict[str, _Rows]:
    """The rows under each title of `--help`. Those without a title come first."""
    groups: dict[str, _Rows] = defaultdict(tuple)
    for parameter in command.params:
        if not parameter.hidden:
            groups[parameter.rich_help_panel or ""] += (_row(parameter),)
    return dict(sorted(groups.items(), key=lambda group: bool(group[0])))


def _row(parameter: Any) -> tuple[str, ...]:
    description = prose(parameter.help or "")
    if parameter.required:
        description += " Required."
    elif (
        parameter.show_default and parameter.default is not None and parameter.default is not False
    ):
        description += f" Default: {code(parameter.default)}."
    if _is_argument(parameter):
        return code(_placeholder(parameter).strip("[]")), "", description
    value = "" if parameter.is_flag else one_of(_placeholder(parameter).split("|"))
    return one_of([*parameter.opts, *parameter.secondary_opts]), value, description
