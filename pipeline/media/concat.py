"""A list of files to be played one after another, in FFmpeg's ffconcat format."""

import contextlib
import io
import os
import re
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path, PurePath

import av
from av.audio.stream import AudioStream
from av.video.stream import VideoStream

from ..cancellation import Cancellation
from ..errors import Error
from ..filters.filter_options import tokens
from .codecs.nal_units import parameter_sets
from .ffmpeg_log import reason
from .origins import FileOrigin, Opening
from .quirks import codec_name, fraction, open_input, side_data

_SUFFIXES = (".ffconcat", ".ffcat", ".concat", ".txt")
_HEADER = "ffconcat version 1.0"
_START = re.compile(rb"(\xef\xbb\xbf)?\s*ffconcat\s")
_LONGEST = 16 << 20  # bytes
_PLAYLISTS = ("concat", "hls", "dash")


def is_named_as_a_list(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def starts_as_a_list(name: str) -> bool:
    try:
        with open(name, "rb") as file:
            return bool(_START.match(file.read(64)))
    except (OSError, ValueError):
        return False


class ConcatOrigin(FileOrigin):
    """FFmpeg gets the list written anew, so that it reads just the files that we found in it.

    Without `may_roam`, those must lie in the list's folder or below. Tracks of the `unwanted` kinds
    may differ from file to file.
    """

    def __init__(self, name: str, may_roam: bool, unwanted: Collection[str] = ()) -> None:
        super().__init__(name)
        self._may_roam, self._unwanted, self._is_checked = may_roam, unwanted, False
        self.members: list[str] = []
        self._lines = [_HEADER]
        for number, line in enumerate(self._text().splitlines(), 1):
            try:
                self._take(*(*line.strip().split(maxsplit=1), "", "")[:2])
            except ValueError as error:
                raise Error(
                    f"can't read {name} as a list of files: line {number} {error}"
                ) from None
        if not self.members:
            raise Error(f"{name} lists no file")

    @property
    def files(self) -> Sequence[str | int]:
        return [self.name, *self.members]

    def opening(self, cleanup: contextlib.ExitStack, cancellation: Cancellation) -> Opening:
        if not self._is_checked:
            self._check_alike(cancellation)
            self._is_checked = True
        text = os.fsencode("\n".join([*self._lines, ""]))
        return Opening(io.BytesIO(text), {"protocol_whitelist": "file", "safe": "0"}, "concat")

    def _text(self) -> str:
        try:
            with self.reread() as file:
                content = file.read(_LONGEST + 1)
            if len(content) > _LONGEST:
                raise Error(f"{self.name} is over a list's limit of {_LONGEST >> 20} MiB")
            return content.decode("utf-8-sig")
        except OSError as error:
            raise Error(f"can't read {self.name}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise Error(f"can't read {self.name}: a list of files must be UTF-8 text") from None

    def _take(self, keyword: str, value: str) -> None:
        if keyword == "file":
            self.members.append(self._path_of(value))
            quoted = self.members[-1].replace("'", r"'\''")
            self._lines.append(f"file 'file:{quoted}'")
        elif keyword == "duration" and self.members and re.fullmatch(r"[\d:.]+", value):
            self._lines.append(f"duration {value}")
        elif keyword in ("inpoint", "outpoint"):
            raise ValueError(
                f"has {keyword}, which FFmpeg doesn't cut exactly; cut that file first"
            )
        elif keyword and keyword != "ffconcat" and not keyword.startswith("#"):
            raise ValueError("is neither file NAME nor duration SECONDS")

    def _path_of(self, text: str) -> str:
        """FFmpeg's quoting comes first, and then the name as people type it."""
        spellings = ["".join(token.text for token in tokens(text)), text, text.strip('"')]
        folder = Path(self.name).absolute().parent
        for name in (each.removeprefix("file:") for each in spellings):
            if not self._may_roam and (PurePath(name).anchor or ".." in PurePath(name).parts):
                raise ValueError(
                    "leaves the list's folder, which only a trusted list may that is named "
                    "*.ffconcat or *.txt"
                )
            if os.path.isfile(folder / name):
                return str(folder / name)
        raise ValueError(f"names {spellings[0]}, and there is no such file")

    def _check_alike(self, cancellation: Cancellation) -> None:
        """FFmpeg reads every file's packets as if they were the first one's."""
        first, *others = dict.fromkeys(self.members)
        due = self._tracks_of(first)
        for member in others:
            cancellation.stop_if_asked()
            found = self._tracks_of(member)
            if found != due:
                pairs = zip([*found, "no more tracks"], [*due, "no more tracks"], strict=False)
                theirs, ours = next(pair for pair in pairs if pair[0] != pair[1])
                advice = ", or leave the sound out with --no-audio" * ("sound" in theirs + ours)
                raise Error(
                    f"the files in {self.name} can't be joined as they are: "
                    f"{os.path.basename(member)} has {theirs}, where {os.path.basename(first)} "
                    f"has {ours}; convert them to match{advice}"
                )

    def _tracks_of(self, member: str) -> list[str]:
        try:
            with open_input(f"file:{member}", options={"protocol_whitelist": "file"}) as file:
                if file.format.name in _PLAYLISTS:
                    raise Error(f"{member} is a list itself, which {self.name} may not name")
                return [
                    _described(track)
                    for track in file.streams
                    if isinstance(track, AudioStream | VideoStream) and track.codec_context
                    if track.type not in self._unwanted
                ]
        except (av.FFmpegError, OSError) as error:
            raise Error(f"can't read {member}: {reason(error)}") from None


def _described(track: AudioStream | VideoStream) -> str:
    """With all that has to match."""
    context, name = track.codec_context, codec_name(track)
    details = [f"time base {fraction(track.time_base)}"]
    if isinstance(track, AudioStream):
        kind = "sound"
        details[:0] = [f"{track.codec_context.sample_rate} Hz", track.codec_context.layout.name]
    else:
        kind = "video"
        assert isinstance(track.container, av.container.InputContainer)
        frame = next(track.container.decode(track), None)
        if frame and "DISPLAYMATRIX" in side_data(frame) and frame.rotation:
            details.append(f"turned by {frame.rotation} degrees")
    # These can't be decoded by another file's header. H.264's own is passed on with each file.
    if name in ("aac", "hevc", "vorbis", "ffv1") and context.extradata:
        header = context.extradata[:2] if name == "aac" else parameter_sets(name, context.extradata)
        details.append(f"header {zlib.crc32(header):08x}")
    return f"{name} {kind} as track {track.index} ({', '.join(details)})"
