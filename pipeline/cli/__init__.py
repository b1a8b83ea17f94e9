"""The command line: the only importer of typer, and the only code that prints or exits."""

from .process import tuned


def main() -> None:
    with tuned():
        from .app import app
        from .terminal import flushed_output

        with flushed_output():
            app(prog_name="vidkernel")
