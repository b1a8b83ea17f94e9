"""Picks the encoder, pixel format and quality that change the least."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import av

from ..errors import Error, UsageError, unknown
from ..picture.formats import FORMATS, PixelFormat, ceil_div
from ..picture.operations import Extend, Format, Operation
from ..picture.picture import Picture
from ..picture.plan import make_plan
from .containers import Container
from .encoding import Encoding
from .frames import device_format, range_tag
from .quirks import codec_name, fraction, log, reason
from .source import Source

_ENCODERS = {
    "h264": "libx264", "x264": "libx264", "hevc": "libx265", "h265": "libx265", "x265": "libx265",
    "vp8": "libvpx", "vp9": "libvpx-vp9", "av1": "libsvtav1", "prores": "prores_ks",
}  # fmt: skip
_HARDWARE = ("_nvenc", "_qsv", "_amf", "_videotoolbox", "_vaapi", "_v4l2m2m")
_FINE_QUANTISER = {"qmin": "2", "qmax": "2", "b": "200M", "bt": "2000M"}
# Each keeps the real test footage above 40 dB. Lossless encoders need nothing.
_QUALITY = {
    "libx264": {"crf": "18"},
    "libx264rgb": {"crf": "12"},
    "libx265": {"crf": "18"},
    "libvpx": {"crf": "6", "b": "200M", "qmax": "14"},
    "libvpx-vp9": {"crf": "14"},
    "libsvtav1": {"crf": "16"},
    "_nvenc": {"cq": "19"},
    "_qsv": {"global_quality": "19"},
    **dict.fromkeys(
        ("mpeg1video", "mpeg2video", "mpeg4", "msmpeg4", "msmpeg4v2", "wmv1", "wmv2", "flv",
         "h263", "h263p", "mjpeg", "speedhq"),
        _FINE_QUANTISER,
    ),
}  # fmt: skip
_ALWAYS = {
    "gif": {"gifflags": "0"},
    "libx265": {"a53cc": "1"},
    "libvpx": {"cpu-used": "2", "auto-alt-ref": "0"},
    "libvpx-vp9": {"cpu-used": "3", "row-mt": "1"},
}
_X26X_PRESETS = (
    "ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow",
    "placebo",
)  # fmt: skip
_CRF_NAMES = {"_nvenc": "cq", "_qsv": "global_quality"}
_PRORES_PROFILES = {"apco": "0", "apcs": "1", "apcn": "2", "apch": "3", "ap4h": "4", "ap4x": "5"}
# Lossy encoders with no way to ask for good quality are used only by name.
_POOR_ENCODERS = {"msvideo1", "cinepak", "roqvideo", "svq1", "rv10", "rv20", "rpza", "h261"}
_MPEG4_FAMILY = {"mpeg4", "msmpeg4", "msmpeg4v2", "wmv1", "wmv2", "flv", "h263", "h263p"}


@dataclass(frozen=True)
class Wishes:
    """What the user asked of the encoder."""

    codec: str | None = None
    crf: float | None = None
    preset: str | None = None
    bitrate: int | str | None = None
    options: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.codec is not None:
            _encoder_named(self.codec)
        if self.bitrate is not None and not re.fullmatch(r"\d+(\.\d+)?[kKMG]?", str(self.bitrate)):
            raise UsageError(f"a bit rate is written like 800k or 5M, not {self.bitrate!r}")
        if self.bitrate is not None and self.crf is not None:
            raise UsageError("give a CRF or a bit rate, not both")
        for key in self.options.keys() & {"pix_fmt", "pixel_format", "video_size", "time_base"}:
            raise UsageError(f"{key} follows from the picture; use format= or scale= in the chain")


class Choice(NamedTuple):
    encoding: Encoding
    operations: tuple[Operation, ...]  # what brings the chain's output to the encoder
    losses: tuple[str, ...]
    notes: tuple[str, ...]


def choose_encoding(
    source: Source,
    picture: Picture,
    container: Container,
    wishes: Wishes,
    try_out: Callable[[Encoding], None],
) -> Choice:
    """The first candidate whose encoder opens and whose header can be written."""
    failures: dict[str, Error] = {}
    for encoder in _candidates(source, picture, container, wishes):
        for choice in _choices(encoder, source, picture, container, wishes):
            with log.lines() as lines:
                try:
                    if not container.may_hold(choice.encoding.codec):
                        raise ValueError(f"{container.name} can't hold {choice.encoding.codec}")
                    try_out(choice.encoding)
                    return choice
                except UsageError as error:
                    failures[encoder] = error
                except (av.FFmpegError, ValueError) as error:
                    failures[encoder] = _refusal(choice.encoding, wishes, reason(error, lines))
    raise [*failures.values()][-1]


def _encoder_named(name: str) -> str:
    def is_video_encoder(candidate: str) -> bool:
        try:
            return av.Codec(candidate, "w").type == "video"
        except ValueError:
            return False

    if is_video_encoder(encoder := _ENCODERS.get(name, name)):
        return encoder
    if name == "copy":
        raise UsageError("copied video can't change; --tag-only flips and turns without encoding")
    if name.endswith(_HARDWARE):
        raise UsageError(f"this build of PyAV has no hardware encoder {name!r}")
    raise unknown("codec", name, [*_ENCODERS, *filter(is_video_encoder, av.codecs_available)])


def _candidates(
    source: Source, picture: Picture, container: Container, wishes: Wishes
) -> Iterator[str]:
    if wishes.codec:
        yield _encoder_named(wishes.codec)
        return
    own = codec_name(source.video)
    own = "libx264rgb" if own == "h264" and picture.format.is_rgb else own
    # Raw frames and still images are no codec that anyone wants to keep in a film's container.
    is_film = container.is_quicktime or container.is_matroska or container.name == "avi"
    came_from = source.container.format.name
    is_foreign = came_from in ("yuv4mpegpipe", "rawvideo", "gif", "apng", "image2")
    keeps = not (is_film and (is_foreign or came_from.endswith("_pipe")))
    names = [own] if keeps and own not in _POOR_ENCODERS else []
    for name in dict.fromkeys([*names, *container.video_encoders]):
        try:
            yield _encoder_named(name)
        except UsageError:
            continue


def _choices(
    encoder: str, source: Source, picture: Picture, container: Container, wishes: Wishes
) -> Iterator[Choice]:
    """At the picture's size, and then at the next that its chroma and fields divide."""
    name, form = _pixel_format(encoder, picture, container, wishes)
    losses = _format_losses(picture, form, name, encoder)
    own = codec_name(source.video)
    across, down = form.subsampling
    down *= 2 if picture.first_field else 1
    width, height = ceil_div(picture.width, across) * across, ceil_div(picture.height, down) * down
    sizes = [(picture.width, picture.height), (width, height), (max(width, 16), max(height, 16))]
    for size in dict.fromkeys(sizes):
        operations = Format(form.name), Extend(*size)
        growth = (
            f"{encoder} can't encode {picture.width}x{picture.height}: "
            f"the edges are repeated to {size[0]}x{size[1]}"
        )
        encoded = make_plan(operations, picture).output
        encoding = Encoding(
            encoder, container, encoded, name,
            range_tag(source.properties.range_tag, source.properties.picture, encoded),
            source.properties, source.rate, _tick(encoder, source, container),
            _options(encoder, source, container, form, wishes),
        )  # fmt: skip
        is_unasked = encoding.codec != own and not wishes.codec
        notes = (f"the {own} video is encoded as {encoding.codec}",) if is_unasked else ()
        yield Choice(encoding, operations, losses if size == sizes[0] else (*losses, growth), notes)


def _pixel_format(
    encoder: str, picture: Picture, container: Container, wishes: Wishes
) -> tuple[str, PixelFormat]:
    """The encoder's name for the format, and the format that the device must deliver."""
    given = picture.format
    offered = [form.name for form in av.Codec(encoder, "w").video_formats or ()]
    if container.pixel_format:
        offered = [container.pixel_format]
    elif container.name == "yuv4mpegpipe":
        offered = [name for name in FORMATS if re.match(r"yuv4(11|2|44)|gray(\d+le)?$", name)]
    elif encoder == "mjpeg":
        offered = [name for name in offered if name.startswith("yuvj")]
    elif encoder == "gif":
        return "pal8", given if given.name == "pal8" else FORMATS["bgra"]
    if not offered:  # rawvideo takes anything
        return given.name, given
    forms = {name: form for name in offered if (form := device_format(name))}
    forms = {name: form for name, form in forms.items() if form.can_compute or form == given} or {
        name: FORMATS[form.unpacks_to] for name, form in forms.items() if form.unpacks_to
    }
    if not forms:
        raise UsageError(f"the encoder {encoder} takes no pixel format that vidkernel can make")
    wanted = picture.unpacked().format
    if wanted.is_rgb and encoder == "libx264" and container.is_quicktime and not wishes.codec:
        wanted = FORMATS["yuv420p" if wanted.depth == 8 else "yuv420p10le"]  # what players open
    # x264 and hardware work in NV12 inside, and the kernel interleaves at no cost.
    likes_pairs = encoder == "libx264" or encoder.endswith(_HARDWARE)

    def cost(name: str) -> tuple[float, ...]:
        form = forms[name]
        (across, down), (own_across, own_down) = form.subsampling, wanted.subsampling
        return (
            len(set(form.components) - {*"AX"}) < len(set(wanted.components) - {*"AX"}),
            wanted.has_alpha and not form.has_alpha,
            max(wanted.depth - form.depth, 0),
            max(across / own_across, 1) * max(down / own_down, 1) if _is_coloured(wanted) else 0,
            form.is_rgb != wanted.is_rgb,
            form.is_full_range and form.has_chroma and not picture.full_range,
            form.has_alpha != wanted.has_alpha,
            form.has_chroma != wanted.has_chroma,
            form.depth - wanted.depth,
            -across * down,
            not (likes_pairs and name in ("nv12", "p010le")),
            name != given.name,
            name != form.name,
        )

    best = given.name if given.name in forms and not given.can_compute else min(forms, key=cost)
    return best, forms[best]


def _is_coloured(form: PixelFormat) -> bool:
    return form.has_chroma or form.is_rgb


def _format_losses(picture: Picture, form: PixelFormat, name: str, encoder: str) -> tuple[str, ...]:
    if form == picture.format and device_format(name) == form:
        return ()
    given = picture.unpacked().format
    coarser = any(new > old for new, old in zip(form.subsampling, given.subsampling, strict=True))
    squeezed = name != "pal8" and device_format(name) != form
    lost = {
        "the alpha channel is dropped": given.has_alpha and not form.has_alpha,
        f"the depth falls from {given.depth} to {form.depth} bits": form.depth < given.depth,
        "the colours are packed into fewer bits": squeezed,
        "the colour is dropped": _is_coloured(given) and not _is_coloured(form),
        "the chroma loses resolution": _is_coloured(given) and coarser,
        "the colours are converted": _is_coloured(given) and given.is_rgb != form.is_rgb,
    }
    found = ", ".join(what for what, is_lost in lost.items() if is_lost)
    if form.depth == 8 < given.depth:
        found += " (hevc, av1 and ffv1 keep more)"
    return (f"{picture.format.name} becomes {name} for {encoder}: {found}",) if found else ()


def _tick(encoder: str, source: Source, container: Container) -> Fraction:
    own = fraction(source.video.time_base)
    if container.name == "avi":
        # AVI fills every unused tick with an empty frame, so the tick must be coarse.
        finest = fraction(source.video.guessed_rate, source.rate)
        is_own = source.container.format.name == "avi"
        own = own if is_own else 1 / (finest if finest <= 240 else source.rate)
    elif container.counts_frames:
        return 1 / source.rate
    if encoder in _MPEG4_FAMILY and own.denominator > 65535:
        is_coarse = own > Fraction(1, 1000)
        return 1 / (1 / own).limit_denominator(1001) if is_coarse else Fraction(1, 30000)
    return own


def _options(
    encoder: str, source: Source, container: Container, form: PixelFormat, wishes: Wishes
) -> dict[str, str]:
    family = next((suffix for suffix in _HARDWARE if encoder.endswith(suffix)), encoder)
    options = dict(_ALWAYS.get(encoder, {}))
    if container.name == "avi":
        options["bf"] = "0"  # AVI has no times for frames that are stored out of order
    asked = {key: str(value) for key, value in wishes.options.items()}
    if wishes.bitrate is not None:
        options["b"] = str(wishes.bitrate)
    elif not asked.keys() & {"b", "qp", "cq", "qmin", "qmax", "lossless"}:
        options |= _QUALITY.get(family, {})
    if wishes.crf is not None:
        options[_CRF_NAMES.get(family, "crf")] = f"{wishes.crf:g}"
        if encoder == "libvpx":
            options.pop("qmax", None)
    if wishes.preset is not None:
        if encoder.startswith("libx26") and wishes.preset not in _X26X_PRESETS:
            raise unknown("preset", wishes.preset, _X26X_PRESETS)
        options["preset"] = wishes.preset
    if encoder == "prores_ks":
        own = _PRORES_PROFILES.get(source.video.codec_context.codec_tag, "3")
        options["profile"] = max(own, "4") if form.subsampling == (1, 1) else min(own, "3")
    if encoder == "dnxhd":
        deep = "dnxhr_444" if form.subsampling == (1, 1) else "dnxhr_hqx"
        options["profile"] = deep if form.depth > 8 else "dnxhr_hq"
    return options | asked


def _refusal(encoding: Encoding, wishes: Wishes, why: str) -> Error:
    encoder = encoding.encoder
    if encoder.endswith(_HARDWARE):
        return Error(
            f"the hardware encoder {encoder} can't start: this machine lacks the hardware or its "
            f"driver, or they refuse these settings ({why})"
        )
    kind = Error if wishes == Wishes() else UsageError
    return kind(
        f"can't write {encoding.picture} with {encoder} to {encoding.container.name}: {why}"
    )
