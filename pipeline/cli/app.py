"""The commands, put together. Each imports what it needs when it runs, to keep `--help` quick."""

from typing import Annotated

import typer

from .. import __version__
from . import check_commands, device_commands, filter_commands, video_commands

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"vidkernel {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Flip, turn, scale or run your own OpenCL kernel on video. Only the picture changes.

    \b
    Examples:
      vidkernel transcode in.mp4 out.mp4
      vidkernel preview in.mp4 look.png --vf rotate=90
      vidkernel verify in.mp4 out.mp4

    Exit status: 0 done, 1 failed, 2 wrong usage, 3 written but the input was damaged.
    """


app.command()(video_commands.transcode)
app.command()(video_commands.batch)
app.command()(check_commands.preview)
app.command()(check_commands.verify)
app.command("hash")(check_commands.hash_frames)
app.command()(filter_commands.filters)
app.command()(device_commands.devices)
app.command()(device_commands.doctor)
