"""Picks the pixel format in which an encoder loses the least, and names what it does lose."""

import re
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import av

from ...errors import UsageError
from ...picture.description import Picture
from ...picture.formats import FORMATS, PixelFormat
from ..av_frames import device_format
from .containers import Container
from .encoder_options import is_hardware
from .players import playable_format


class EncoderFormat(NamedTuple):
    """The pixel format that an encoder takes, and the one that the device makes for it."""

    name: str  # as the encoder takes it
    delivered: PixelFormat  # as the device must deliver it


class _Cost(NamedTuple):
    """What a pixel format would lose. Lower is better, and each term outweighs all those after
    it."""

    # What would be lost.
    drops_colour: bool
    drops_alpha: bool
    bits_lost: int
    chroma_coarser_by: float
    converts_colours: bool  # between RGB and YUV
    stretches_range: bool
    # What would be wasted.
    adds_alpha: bool
    adds_chroma: bool
    bits_added: int
    chroma_fineness: int
    # What would be slower.
    is_not_native: bool  # x264 and hardware work in NV12 inside, which the kernel makes at no cost
    is_not_the_given: bool
    is_packed_on_the_host: bool


def formats_for(
    encoder: str, picture: Picture, container: Container, is_for_players: bool, is_on_a_device: bool
) -> list[EncoderFormat]:
    """The best first. Encoders list formats that their build or their hardware then refuses, so
    plainer ones follow."""
    given = picture.format
    if encoder == "gif":
        return [EncoderFormat("pal8", given if given.name == "pal8" else FORMATS["bgra"])]
    if not (offered := _offered(encoder, container)):  # rawvideo takes anything
        return [EncoderFormat(given.name, given)]
    known = {name: form for name in offered if (form := device_format(name))}
    usable = {name: form for name, form in known.items() if form.can_compute or form == given}
    usable = usable or {n: FORMATS[form.unpacks_to] for n, form in known.items() if form.unpacks_to}
    if not usable:
        raise UsageError(f"the encoder {encoder} takes no pixel format that vidkernel can make")
    if given.name in usable and not given.can_compute:
        return [EncoderFormat(given.name, usable[given.name])]
    own = picture.unpacked().format
    playable = playable_format(av.Codec(encoder, "w").canonical_name, own)
    wanted = [playable] if is_for_players else [own]
    if own.has_alpha and not is_for_players:
        wanted.append(_without_alpha(own))
    if is_hardware(encoder):
        wanted += [playable, FORMATS["yuv420p"]]
    choices = [EncoderFormat(name, form) for name, form in usable.items()]
    likes_pairs = is_on_a_device and (encoder == "libx264" or is_hardware(encoder))
    best = [min(choices, key=partial(_cost, form, picture, likes_pairs)) for form in wanted]
    return list(dict.fromkeys(best))


def _without_alpha(form: PixelFormat) -> PixelFormat:
    return replace(
        form, planes=tuple(filter(None, (each.replace("A", "") for each in form.planes)))
    )


def format_losses(picture: Picture, chosen: EncoderFormat, encoder: str) -> tuple[str, ...]:
    name, form = chosen
    if form == picture.format and device_format(name) == form:
        return ()
    given = picture.unpacked().format
    found = ", ".join(
        ["the colours are packed into fewer bits"]
        * (name != "pal8" and device_format(name) != form)
        + given.losses_in(form)
    )
    if form.depth == 8 < given.depth:
        found += " (hevc, av1 and ffv1 keep more)"
    return (f"{picture.format.name} becomes {name} for {encoder}: {found}",) if found else ()


def _offered(encoder: str, container: Container) -> list[str]:
    if container.pixel_format:
        return [container.pixel_format]
    if container.name == "yuv4mpegpipe":
        return [name for name in FORMATS if re.match(r"yuv4(11|2|44)|gray(\d+le)?$", name)]
    offered = [form.name for form in av.Codec(encoder, "w").video_formats or ()]
    if encoder == "libvpx-vp9":  # with alpha, players open only 4:2:0
        return [
            name for name in offered if name == "yuva420p" or not name.startswith(("yuva", "gbra"))
        ]
    if encoder == "mjpeg":
        return [name for name in offered if name.startswith("yuvj")]
    if is_hardware(encoder):
        # V4L2 lists none, since it asks the hardware.
        return [name for name in offered if _stays_as_given(name, encoder)] or ["nv12"]
    return offered


def _stays_as_given(name: str, encoder: str) -> bool:
    """Hardware makes 4:2:0 of packed RGB, and 10 bits of 12 or 16, without a word. We convert those
    ourselves, so that the loss has a name."""
    if encoder.startswith("prores"):
        return True
    form = device_format(name)
    deepest = 12 if encoder.endswith("_qsv") else 10
    return bool(form and form.depth <= deepest and not (form.is_rgb and len(form.planes) == 1))


def _cost(wanted: PixelFormat, picture: Picture, likes_pairs: bool, choice: EncoderFormat) -> _Cost:
    name, form = choice
    (across, down), (wanted_across, wanted_down) = form.subsampling, wanted.subsampling
    coarser_by = max(across / wanted_across, 1) * max(down / wanted_down, 1)
    return _Cost(
        drops_colour=wanted.has_colour and not form.has_colour,
        drops_alpha=wanted.has_alpha and not form.has_alpha,
        bits_lost=max(wanted.depth - form.depth, 0),
        chroma_coarser_by=coarser_by if wanted.has_colour else 0,
        converts_colours=form.is_rgb != wanted.is_rgb,
        stretches_range=form.is_full_range and form.has_chroma and not picture.full_range,
        adds_alpha=form.has_alpha != wanted.has_alpha,
        adds_chroma=form.has_chroma != wanted.has_chroma,
        bits_added=form.depth - wanted.depth,
        chroma_fineness=-across * down,
        is_not_native=not (likes_pairs and name in ("nv12", "p010le")),
        is_not_the_given=name != picture.format.name,
        is_packed_on_the_host=name != form.name,
    )
