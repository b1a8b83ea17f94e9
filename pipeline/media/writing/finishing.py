"""What is done to an output after its muxer has closed it, because PyAV can't ask for it."""

import io
from collections.abc import Iterator
from fractions import Fraction
from typing import BinaryIO

from av.stream import Disposition
from av.video.stream import VideoStream

from ...cancellation import Cancellation
from ...errors import Error
from ..quirks import AvStream, fraction
from ..reading.user_data import Piece, UserData
from .encoding import Encoding
from .kept_extras import sample_entry_boxes, track_elements, video_elements
from .layout import Layout
from .matroska_finish import ROOM, VideoEdit, finish_matroska
from .quicktime_finish import QuickTimeEdits, TrackEdit, finish_quicktime

_CHUNK = 1 << 20


class Finisher:
    """Is shown each track before the header is written."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._tracks: dict[int, TrackEdit] = {}
        self._videos: dict[int, VideoEdit] = {}

    def prepare(self, old: AvStream, new: AvStream) -> None:
        layout, number = self._layout, new.index + 1
        is_main = old.index == layout.source.video.index
        encoding = layout.video if is_main and isinstance(layout.video, Encoding) else None
        if layout.container.is_quicktime:
            new.id = number
            self._tracks[number] = TrackEdit(
                source_id=old.id,
                is_off=old.type == "subtitle" and not old.disposition & Disposition.default,
                entry_boxes=sample_entry_boxes(encoding.picture, encoding.rate) if encoding else [],
            )
        elif layout.container.is_matroska and isinstance(old, VideoStream):
            aspect = layout.picture.aspect if is_main else fraction(old.sample_aspect_ratio, 1)
            if encoding and (
                stereo := encoding.picture.extras.stereo
            ):  # Matroska states one eye's shape
                aspect *= Fraction(1, 2) if stereo.is_side_by_side else 2
            edit = VideoEdit(
                aspect=aspect.limit_denominator(4096),
                track_elements=track_elements(encoding.picture, encoding.rate) if encoding else b"",
                video_elements=video_elements(encoding.picture.extras) if encoding else b"",
            )
            if edit != VideoEdit(aspect=Fraction(1)):
                self._videos[number] = edit
                new.metadata["title"] = new.metadata.get("title", "") + ROOM

    def prepare_new(self, new: AvStream) -> None:
        """For a track that isn't the input's."""
        if self._layout.container.is_quicktime:
            new.id = new.index + 1

    def finish(self, output: str | io.BytesIO, cancellation: Cancellation) -> None:
        if not (self._tracks or self._videos):
            return
        if isinstance(output, str):
            with open(output, "r+b") as file:
                self._finish(file, self._layout.user_data, cancellation)
            return
        user_data = self._layout.user_data  # a rehearsal can do without the large pieces
        self._finish(output, user_data and user_data._replace(pieces=()), cancellation)

    def _finish(
        self, file: BinaryIO, user_data: UserData | None, cancellation: Cancellation
    ) -> None:
        layout = self._layout
        if layout.container.is_matroska:
            finish_matroska(file, self._videos, is_webm=layout.container.name == "webm")
            return
        edits = QuickTimeEdits(
            tracks=self._tracks,
            keyed_tags={key: layout.source.recording.tags[key] for key in layout.keyed_tags},
            user_data=user_data,
        )
        finish_quicktime(file, edits, self._bytes_of, cancellation)

    def _bytes_of(self, piece: Piece) -> Iterator[bytes]:
        origin = self._layout.source.origin
        try:
            with origin.reread() as file:
                file.seek(piece.start)
                for position in range(piece.start, piece.end, _CHUNK):
                    yield file.read(min(_CHUNK, piece.end - position))
        except OSError as error:
            raise Error(f"can't read {origin.name}: {error.strerror}") from None
