"""A run of colour steps that is noted down, with the conversions around it, until something needs
its result."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..errors import Error
from ..picture.colour import levels, rgb_to_yuv
from ..picture.description import Picture
from .colour_map import Baked, ColourMap
from .lookup import FRACTION_BITS, SHAPER_STEPS, Lookup, Sampling
from .views import Steps, View

_GAIN_BITS = 4  # interpolating chroma across and down makes samples 16 times as large
_MOST_SOURCE_DEPTH = 12  # deeper sources give some of those bits up, to keep sums within 32 bits


def can_look_up(picture: Picture) -> bool:
    form = picture.format
    mixes_fields = picture.first_field and form.subsampling[1] > 1
    return form.has_colour and max(form.subsampling) <= 2 and not mixes_fields


class Grading(NamedTuple):
    """Colour steps that wait to be baked into one table."""

    source: Picture  # with the matrix that it is read by, as is the target
    views: dict[str, View]
    maps: tuple[ColourMap, ...]
    target: Picture

    @property
    def has_narrowed(self) -> bool:
        return bool(self.source.format.losses_in(self.target.format, counts_colour_space=False))

    def can_make(self, picture: Picture) -> bool:
        """Whether to write this in place of the target, which would else be converted to it."""
        given, form, target = self.source.format, picture.format, self.target.format
        is_coarser = any(
            new > old for new, old in zip(form.subsampling, given.subsampling, strict=True)
        )
        # Alpha isn't looked up, so it has to be there as it is.
        extras = {name for name in form.components if name in "AX"}
        has_extras = extras <= self.views.keys() and (form.depth, form.shift) == (
            given.depth,
            given.shift,
        )
        restores = (
            self.has_narrowed
            and target != form
            and bool(form.losses_in(target, counts_colour_space=False))
        )
        return not (is_coarser or restores or (extras and not has_extras))

    def write(self, steps: Steps) -> dict[str, View]:
        form, views = (
            self.target.format,
            {name: view for name, view in self.views.items() if name in "AX"},
        )
        order, sources = self._sources(steps)
        baked = Baked(self.maps, self.target)
        source_shift = self.source.format.shift + max(
            self.source.format.depth - _MOST_SOURCE_DEPTH, 0
        )
        source_peak = (
            self.source.format.peak << self.source.format.shift + _GAIN_BITS
        ) >> source_shift
        matrix, weight_bits = self._matrix(order, baked, source_peak)
        for components, plane in zip(form.planes, self.target.planes, strict=True):
            if colours := "".join(name for name in components if name not in "AX"):
                target = steps.new_plane(replace(plane, channels=len(colours)))
                step = Lookup(
                    target=target,
                    sources=sources,
                    tables=baked,
                    components=colours,
                    sampling=self._sampling(colours[0]),
                    matrix=matrix,
                    weight_bits=weight_bits,
                    source_shift=source_shift,
                    source_peak=source_peak,
                    depth=form.depth,
                    shift=form.shift,
                    dithers=self.target.wants_dither
                    and form.depth < max(self.source.format.depth, 9),
                )
                steps.steps.append(step)
                views |= zip(colours, steps.views_of(target), strict=True)
        return {name: views[name] for name in form.components}

    def _sources(self, steps: Steps) -> tuple[str, tuple[int, ...]]:
        """The components in the order that the planes have them, and the planes."""
        form = self.source.format
        pairs = [plane for plane in form.planes if plane in ("UV", "VU")]
        groups = ["Y", *pairs] if pairs else list("RGB" if form.is_rgb else "YUV")
        return "".join(groups), tuple(
            steps.gather([self.views[name] for name in group]) for group in groups
        )

    def _sampling(self, component: str) -> Sampling:
        (across, down), (new_across, new_down) = (
            self.source.format.subsampling,
            self.target.format.factors(component),
        )
        site_across, site_down = self.source.siting
        return Sampling(
            down=(new_across > 1, new_down > 1),
            up=(across > new_across, down > new_down),
            site=(round(2 * site_across), round(2 * site_down)),
        )

    def _matrix(
        self, order: str, baked: Baked, source_peak: int
    ) -> tuple[tuple[tuple[int, ...], ...], int]:
        source, first = self.source, self.maps[0]
        is_rgb = source.format.is_rgb
        to_rgb = np.eye(3) if is_rgb else np.linalg.inv(rgb_to_yuv(source.matrix))
        to_rgb = to_rgb[:, [("RGB" if is_rgb else "YUV").index(name) for name in order]]
        zeros, spans = np.array([levels(source, name) for name in order]).T * (
            source_peak / source.format.peak
        )
        _, low, high = first.shaper_grid or first.grid
        places = SHAPER_STEPS if baked.is_shaped else (baked.size - 1) << FRACTION_BITS
        scale = places / np.subtract(high, low)
        weights, offsets = to_rgb / spans * scale[:, None], -scale * low
        # As many bits as leave every partial sum within 32.
        radius = np.abs(weights).sum(axis=1) * source_peak + np.abs(offsets - weights @ zeros)
        bits = math.floor(math.log2(2**30.9 / radius.max()))
        if bits < 0:
            raise Error("the table's range of inputs is too narrow")
        whole = np.rint(weights * 2**bits)
        biases = np.rint((offsets + 0.5) * 2**bits - whole @ zeros)
        return tuple(tuple(map(int, row)) for row in np.column_stack([whole, biases])), bits
