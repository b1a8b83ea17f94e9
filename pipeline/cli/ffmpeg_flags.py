"""FFmpeg's flags: turns them into ours, or says what to write."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence

from ..errors import UsageError

# Each of these takes a value, as ours does.
_SAME = {
    "-vf -filter:v -filter_complex -lavfi": "--vf",
    "-c:v -codec:v -vcodec": "--codec",
    "-crf": "--crf",
    "-preset -preset:v": "--preset",
    "-b:v -vb": "--bitrate",
    "-pix_fmt": "--pix-fmt",
    "-r -r:v": "--rate",
    "-framerate": "--raw-rate",
    "-video_size": "--raw-size",
    "-ss": "--start",
    "-to": "--end",
    "-t": "--duration",
}
_SWITCHES = {
    "-an": ["--no-audio"],
    "-sn": ["--no-subtitles"],
    "-hide_banner": [],
    "-nostdin": [],
    "-n": [],
}
_OTHER_TRACKS = ("-c:a", "-codec:a", "-acodec", "-c:s", "-codec:s", "-scodec", "-c:d", "-c:t")
_SOUND = "sound is copied or converted, and never filtered; --audio FILE replaces it"
_ENCODER_OPTIONS = """
    -bf -bufsize -cpu-used -cq -deadline -g -keyint_min -level -maxrate -minrate -profile -qp -refs
    -row-mt -svtav1-params -threads -tune -x264-params -x265-params
"""
_INSTEAD = {
    _ENCODER_OPTIONS: "write -o {name}=VALUE",
    "-af -filter:a -b:a -ab -ar -ac -q:a -aq -async": _SOUND,
    "-c -codec": "other tracks are copied anyway; use -c:v, or --tag-only to turn without encoding",
    "-map -dn -vn": "every track is kept, unless you write --no-audio, --no-subtitles or "
    "--audio FILE",
    "-map_metadata -map_chapters -metadata -disposition": "the input's are kept; leave it out",
    "-movflags": "an MP4 starts with its index anyway, and is fragmented on a pipe; leave it out",
    "-f": "write --format NAME; an input's format is found by itself, and a camera is camera:0",
    "-s": "write --vf scale=WIDTH:HEIGHT",
    "-aspect": "write --vf setdar=16/9",
    "-frames -vframes -update": "write --duration T, or --start T with an image's name for one "
    "frame",
    "-v -loglevel -stats -nostats -progress": "write --quiet for less, or --json for more",
    "-q:v -qscale": "write --crf N, or -o qmin=N -o qmax=N",
    "-hwaccel -hwaccel_output_format": "write --hwaccel TYPE",
    "-vsync -fps_mode -copyts -avoid_negative_ts": "frames keep their times, unless you write "
    "-r FPS",
    "-re -fflags -flags -rtsp_transport": "write --live; a broadcast is sent in real time anyway",
    "-shortest": "sound from --audio ends with the picture anyway; leave it out",
    "-start_number -pattern_type": "images are read from their lowest number, and written from 1",
    "-loop -stream_loop": "write --vf loop=COUNT:FRAMES",
    "-tag -vtag": "HEVC is tagged hvc1 anyway; leave it out",
    "-noautorotate -display_rotation": "write --vf rotate=90 --tag-only to change only the tag",
    "-colorspace -color_primaries -color_trc -color_range": "write --vf setparams=NAME=VALUE",
    "-pass -passlogfile": "there is one pass; write --crf N or --bitrate RATE",
    "-sseof -itsoffset": "write --start T, counted from the input's start",
    "-strict": "leave it out; --strict is another thing, and fails on any loss",
}


def in_our_words(
    arguments: Sequence[str], take_a_value: Collection[str], file_count: int
) -> list[str]:
    """`take_a_value` are the command's own flags that do, and `file_count` is how many names it
    needs."""
    result: list[str] = []
    names: list[str] = []
    first_input = None
    seeks_the_input = False
    to_after_seeking = None
    words = iter(arguments)
    for word in words:
        if word == "--":
            names += words
        elif word == "-" or not word.startswith("-"):
            names.append(word)
        elif (flag := _look_up(word, _SAME) or word) in take_a_value:
            if flag == "-i" and first_input is None:
                first_input = len(result)
            seeks_the_input |= word == "-ss" and first_input is None
            if word == "-to" and seeks_the_input and first_input is not None:
                to_after_seeking = len(result)
            if not (value := _value(words)):
                raise UsageError(f"{word} needs a value")
            result += [flag, *value]
        elif flag != word:
            raise UsageError(f"{word} is {flag} here, which this command doesn't take")
        else:
            result += _translated(word, words, take_a_value)
    if first_input is not None and len(names) == file_count - 1:
        if to_after_seeking is not None:  # FFmpeg then counts from the -ss
            result[to_after_seeking] = "--duration"
        names.insert(0, result[first_input + 1])  # FFmpeg's way to name the input
        del result[first_input : first_input + 2]
    return [*result, "--", *names]


def _translated(word: str, words: Iterator[str], take_a_value: Collection[str]) -> list[str]:
    if word in _SWITCHES:
        return _SWITCHES[word]
    if word in _OTHER_TRACKS:
        if _value(words) != ["copy"]:
            raise UsageError(
                f"{word} takes only copy; leave it out, and a track is converted where the "
                "container needs that"
            )
        return []
    if advice := _look_up(word, _INSTEAD) or _look_up(word.partition(":")[0], _INSTEAD):
        raise UsageError(
            f"{word} is FFmpeg's; here, {advice.format(name=word[1:].partition(':')[0])}"
        )
    is_a_cluster = (
        re.fullmatch(r"-[qy]+[a-z]", word) and f"-{word[-1]}" in take_a_value
    )  # such as -yj 4
    return [word, *(_value(words) if is_a_cluster else [])]


def _value(words: Iterator[str]) -> list[str]:
    return list(itertools.islice(words, 1))


def _look_up(word: str, table: dict[str, str]) -> str | None:
    return next((value for names, value in table.items() if word in names.split()), None)
