"""Declares a setting once, for both the library and the command line."""

from dataclasses import field


def option[Value](default: Value, help: str, choices: tuple[str, ...] = (), minimum: float | None = None) -> Value:
    """Declare a dataclass field from which a step creates a command-line flag.

    Args:
        default: Default value, whose type is that of the setting.
        help: Help text of the flag.
        choices: Permitted values; empty to permit any.
        minimum: Smallest permitted value of a number.

    Returns:
        The dataclass field, typed as its value.
    """
    return field(default=default, metadata={"help": help, "choices": choices, "minimum": minimum})
