"""The errors that users are meant to catch or read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Refused before any load: a bad option, file or module, or a failed preflight."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback, which would bury the message.
        return [f"{type(self).__name__}: {self}"]


class VerdictError(AssertionError):
    """A run that had to pass did not."""

    def _render_traceback_(self) -> list[str]:
        return [f"{type(self).__name__}: {self}"]


class StageUnavailable(Exception):
    """Raised into a monitor by an outlet that did not take the event."""


class SendRefused(Exception):
    """Raised by an adapter's `send` to promise that this attempt will never be delivered."""


def unknown(what: str, name: object, valid: Iterable[str]) -> InputError:
    """An error for a name that does not exist, with the nearest one that does."""
    choices = {choice.lower(): choice for choice in valid}
    typed = str(name).lower()
    if nearest := get_close_matches(typed, choices, n=1) or [
        c for c in choices if typed and c.startswith(typed)
    ]:
        return InputError(f"unknown {what} {name!r}; did you mean {choices[nearest[0]]!r}?")
    listed = ", ".join(list(choices.values())[:30])
    return InputError(f"unknown {what} {name!r}; choose from: {listed or '(there are none)'}")
