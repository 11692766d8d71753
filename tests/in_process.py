"""The command without a process of its own, whose start costs more than most commands do.

Use `support.cli` where the process matters: signals, limits, file descriptors, or what a fresh interpreter imports.
"""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest.mock import patch

import pytest

from workbench.cli import main


def cli(*arguments):
    words = ["workbench", *map(str, arguments)]
    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
    with (
        patch.object(sys, "argv", words),
        redirect_stdout(streams[0]),
        redirect_stderr(streams[1]),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return CompletedProcess(
        words, ended.value.code, *(stream.buffer.getvalue().decode() for stream in streams)
    )
