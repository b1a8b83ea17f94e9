"""The command line: the only importer of typer, and the only code that prints or exits."""

import sys

from ..lazy import with_a_deep_stack
from .process import tuned


def main() -> None:
    with tuned():
        with_a_deep_stack(_run_command)


def _run_command() -> None:
    from .app import add_commands, app
    from .terminal import escape_unprintable_output, flushed_output

    add_commands(sys.argv[1:])
    escape_unprintable_output()
    with flushed_output():
        app(prog_name="vidkernel", windows_expand_args=False)  # a name is never a pattern
