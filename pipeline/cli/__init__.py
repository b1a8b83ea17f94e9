"""The command line: the only importer of typer, and the only code that prints or exits."""

from .process import tuned


def main() -> None:
    with tuned():
        from .app import app
        from .terminal import escape_unprintable_output, flushed_output

        escape_unprintable_output()
        with flushed_output():
            app(prog_name="vidkernel", windows_expand_args=False)  # a name is never a pattern
