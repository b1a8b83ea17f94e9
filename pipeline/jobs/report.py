"""What a job tells its caller."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Report:
    """The result of a finished job. Decoding, device work and encoding overlap, so their times
    add up to more than `seconds`; the largest is what limits the job."""

    input: str
    output: str
    container: str
    codec: str
    width: int
    height: int
    pixel_format: str
    frames: int
    device: str
    memory: str
    """Either "image" or "buffer"; "host" on NumPy; "none" where no pixel was touched."""
    passes: int
    hwaccel: str
    hwaccel_fallback: str
    """Why decoding ran in software though hardware was asked for or at hand; else empty."""
    seconds: float
    decode_seconds: float
    device_seconds: float
    encode_seconds: float
    segments: int
    segments_reused: int
    losses: tuple[str, ...]
    """What the output lacks, or has in a lesser form."""
    damage: tuple[str, ...]
    """What was wrong with the input, and where."""
    warnings: tuple[str, ...]
    """Trouble that didn't affect the output."""
    notes: tuple[str, ...]


@dataclass
class Tally:
    """What a run counts and measures."""

    frames: int = 0
    decode_seconds: float = 0.0
    device_seconds: float = 0.0
    encode_seconds: float = 0.0
    device: str = "none"
    memory: str = "none"
    hwaccel: str = "none"
    hwaccel_fallback: str = ""
