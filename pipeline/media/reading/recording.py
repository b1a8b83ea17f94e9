"""All that an input says of its recording: FFmpeg's tags, and what FFmpeg doesn't read."""

import re
from typing import NamedTuple

from av.container import InputContainer
from av.video.stream import VideoStream

from ...errors import Error
from ..origins import Origin
from ..quirks import codec_name, is_quicktime
from ..walks.avi_walk import top_chunks
from .camera_data import CameraData, read_camera_data
from .timing import frame_rate
from .user_data import UserData, read_user_data

# These describe the old file's structure, and each muxer writes its own.
STRUCTURAL_TAG = re.compile(
    r"major_brand|minor_version|compatible_brands|encoder|duration|software|writing_library"
    r"|\w*(uid|umid|_ul)|product_\w+|company_name|toolkit_version\w*|application_platform"
    r"|modification_date|hasVideo|hasAudio|hasMetadata|hasKeyframes|canSeekToEnd",
    re.IGNORECASE,
)


class Recording(NamedTuple):
    tags: dict[str, str]
    camera: CameraData
    timecode: str | None
    user_data: UserData | None
    unread: tuple[str, ...]  # the names of what FFmpeg doesn't show


def read_recording(origin: Origin, video: VideoStream, first_packet: bytes) -> Recording:
    container = video.container
    assert isinstance(container, InputContainer)
    camera = read_camera_data(codec_name(video), first_packet)
    stated = {
        key: value for key, value in container.metadata.items() if not STRUCTURAL_TAG.fullmatch(key)
    }
    # PyAV 19 joins a date that is stored twice, and no muxer can read the result.
    date = stated.pop("creation_time", "").partition(";")[0]
    if date and not date.startswith("1970-01-01T00:00:00"):
        stated["creation_time"] = date
    holders = [
        video.metadata,
        container.metadata,
        *(each.metadata for each in container.streams),
        camera.tags,
    ]
    timecodes = [
        value for tags in holders for key, value in tags.items() if key.lower() == "timecode"
    ]
    tags = {
        key: value for key, value in (camera.tags | stated).items() if key.lower() != "timecode"
    }
    user_data, unread = _own_boxes(origin, container)
    return Recording(
        tags=tags,
        camera=camera,
        timecode=_playable(timecodes[0], video) if timecodes else None,
        user_data=user_data,
        unread=tuple(unread),
    )


def _playable(timecode: str, video: VideoStream) -> str:
    """Cameras set the flag for dropped frame numbers at 25 a second too, and muxers refuse that."""
    can_drop = round(frame_rate(video)) % 30 == 0
    return timecode if can_drop else timecode.replace(";", ":")


def _own_boxes(origin: Origin, container: InputContainer) -> tuple[UserData | None, list[str]]:
    if not origin.can_reread or not (is_quicktime(container) or container.format.name == "avi"):
        return None, []
    try:
        with origin.reread() as file:
            if is_quicktime(container):
                user_data = read_user_data(file)
                return user_data, user_data.unread() if user_data else []
            chunks = top_chunks(file, container.size or 0)
            return None, ["XMP"] if any(chunk == b"_PMX" for chunk, _ in chunks) else []
    except OSError as error:
        raise Error(f"can't read {origin.name}: {error.strerror}") from None
