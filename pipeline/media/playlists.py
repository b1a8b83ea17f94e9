"""The local files that an HLS or DASH playlist has FFmpeg read."""

import glob
import os
import re

_LONGEST = 16 << 20  # bytes
_IS_A_PLAYLIST = re.compile(rb"\A(\xef\xbb\xbf)?#EXTM3U|<MPD\b")
_NAMES = (r'"([^"\n]+)"', r">([^<>\n]+)<", r"(?m)^([^#\n].*)")  # in quotes, in XML, or as a line
_TEMPLATE = re.compile(r"\$[^$]*\$")  # DASH numbers its segments with these


def playlist_members(path: str, seen: frozenset[str] = frozenset()) -> list[str]:
    """Empty for any other file. Whatever could be a name counts, since too many do no harm."""
    try:
        with open(path, "rb") as file:
            if not _IS_A_PLAYLIST.search(head := file.read(1024)):
                return []
            text = os.fsdecode(head + file.read(_LONGEST))
    except (OSError, ValueError):  # opening it as a video will say why
        return []
    names = {
        name.strip().removeprefix("file:") for each in _NAMES for name in re.findall(each, text)
    }
    paths = [os.path.join(os.path.dirname(path), name) for name in names if "\0" not in name]
    members = {
        os.path.realpath(member)
        for each in paths
        for member in glob.glob(_TEMPLATE.sub("*", glob.escape(each)))
        if os.path.isfile(member)
    } - seen
    nested = [member for member in members if member.endswith(".m3u8")]
    return [*members, *(name for each in nested for name in playlist_members(each, seen | members))]
