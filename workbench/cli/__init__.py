"""The `workbench` command."""

import io
import sys
import traceback
from typing import NoReturn

import click

from workbench.cli import auditing, contracts, drills, reading, running, searching, setup
from workbench.errors import InputError

_REFUSED, _INVALID = 2, 3


@click.group(
    commands=[
        command
        for module in (running, searching, drills, contracts, auditing, reading, setup)
        for command in module.COMMANDS
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="fault-workbench")
def workbench() -> None:
    """Drive a message pipeline under faults, record every message, and judge the evidence.

    \b
    Exit status of a command that gives a verdict:
      0  pass, or pass_with_expected_degradation
      1  fail_contract
      2  refused before any load
      3  invalid_run
    """


def main() -> NoReturn:
    """Status 1 means `fail_contract` and nothing else, so no other failure may use it."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = workbench.main(prog_name="workbench", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = _REFUSED
    except click.MissingParameter as error:
        status = _refuse(f"{error.format_message()} {error.ctx.get_usage() if error.ctx else ''}")
    except click.ClickException as error:
        status = _refuse(error.format_message())
    except InputError as error:
        status = _refuse(str(error))
    except click.Abort:
        print("workbench: interrupted", file=sys.stderr)
        status = _INVALID
    except Exception:
        from workbench.secrets.hiding import Secrets

        print(Secrets().hide(traceback.format_exc()), end="", file=sys.stderr)
        status = _INVALID
    sys.exit(status or 0)


def _refuse(message: str) -> int:
    from workbench.secrets.hiding import Secrets
    from workbench.views.document import visible

    print(f"workbench: {visible(Secrets().hide(message))}", file=sys.stderr)
    return _REFUSED
