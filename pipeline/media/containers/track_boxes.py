"""What an MP4 or MOV track holds besides its samples. Every box that isn't known to be written
anew is listed, so that an unknown kind can't vanish unnamed."""

from collections.abc import Iterator

from .boxes import Box, box_name, opened_entry, sample_entries

# These describe the codec's own stream, or what the muxer gets from the picture or the sound.
_REBUILT_IN_AN_ENTRY = """
    ACLR ADHR AORD APRG ARES CoLL SMI SmDm alac apvC av1C avcC btrt ccst chan chnl chrm clap colr
    d263 dOps dac3 damr ddts dec3 dfLa dmlp dvc1 enda esds fiel free frma gama glbl hvcC jp2h m4ds
    pasp pcmC sgbt srat vpcC vvcC wave wfex
"""
# A picture's description has these too, which says when they are no longer true.
_IN_THE_PICTURE = "amve clli dvcC dvvC dvwC mdcv st3d sv3d"
_IPOD_MARK = bytes.fromhex("6b6840f25f244fc5ba39a51bcf0323f3")
_REBUILT_TABLES = """
    co64 code cslg ctts dinf elng free gmhd hdlr hmhd mdhd minf nmhd padb sbgp sdtp sgpd smhd stbl
    stco stdp sthd stps stsc stsd stsh stss stsz stts stz2 subs vmhd
"""
_REBUILT_REFERENCES = (b"chap", b"tmcd")


def entry_kinds(track: Box | None) -> list[bytes]:
    return [entry.kind for entry in sample_entries(track)] if track else []


def entry_extras(track: Box) -> list[Box]:
    """The boxes beside the codec's own in its sample entry. They stay true in a copy."""
    return [
        box
        for entry in sample_entries(track)[:1]
        for box in opened_entry(track, entry)[1]
        if any(box.kind) and not _is_in(box, _REBUILT_IN_AN_ENTRY)
        if not box.content.startswith(_IPOD_MARK)
    ]


def references(track: Box) -> list[Box]:
    """Each has the IDs of tracks that this one describes, or stands in for."""
    listed = [
        box for each in track.every(b"tref") for box in Box.of(b"trak", each.content).children
    ]
    return [box for box in listed if box.kind not in _REBUILT_REFERENCES]


def lost_boxes(track: Box, keeps_boxes: bool, is_copied: bool) -> Iterator[str]:
    """`keeps_boxes` is for an output that takes the source's own."""
    if not (keeps_boxes and is_copied):
        yield from (
            box_name(box) for box in entry_extras(track) if not _is_in(box, _IN_THE_PICTURE)
        )
    if not keeps_boxes:
        yield from (
            f"its reference to another track ({box_name(box)})" for box in references(track)
        )
        language = track.find(b"mdia", b"elng")
        yield from ["the region of its language"] * bool(language and b"-" in language.content)
    for path in ([b"mdia"], [b"mdia", b"minf"], [b"mdia", b"minf", b"stbl"]):
        children = holder.children if (holder := track.find(*path)) else []
        yield from (box_name(box) for box in children if not _is_in(box, _REBUILT_TABLES))


def _is_in(box: Box, kinds: str) -> bool:
    return box.kind.decode("latin-1").strip() in kinds.split()
