"""What the command line says about a file's form, where its content leaves room for doubt."""

from dataclasses import dataclass

from levbag.errors import BadUsage

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class Hints:
    """The flags that say how a text file is written. What is None is found from the content."""

    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None


def checked_hints(
    header: bool | None, separator: str | None, decimal: str | None, encoding: str | None
) -> Hints:
    if separator is not None:
        separator = _SEPARATOR_NAMES.get(separator, separator)
        if len(separator) != 1 or separator in "\"'\r\n":
            raise BadUsage("--separator takes tab, space, or one character that is no quote.")
    if decimal not in (None, ".", ","):
        raise BadUsage("--decimal takes . or ,")
    if encoding is not None:
        try:
            "".encode(encoding)
        except (LookupError, ValueError):
            raise BadUsage(
                f"--encoding takes a name such as utf-8, cp1251 or shift-jis, not {encoding!r}."
            ) from None
    return Hints(header, separator, decimal, encoding)
