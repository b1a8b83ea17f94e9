"""The command line: the only importer of typer, and the only code that prints or exits."""

import os


def main() -> None:
    # NumPy's linear algebra is never used in bulk, and starting its threads takes time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from .app import app

    app(prog_name="vidkernel")
