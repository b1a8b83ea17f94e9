"""Turns operations into steps. Moves of pixels are only noted down until something needs the
result, so that any run of flips, turns, crops, pads and re-packs costs one pass."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from ..errors import Error, UsageError
from ..picture import colour
from ..picture.colour import YCGCO
from ..picture.description import BT601, BT709, SITINGS, UNSPECIFIED, Picture
from ..picture.formats import PixelFormat, Plane, ceil_div
from ..picture.orientation import Orientation
from .mapping import Mapping
from .mix import MIX_BITS, Mix
from .recolouring import recolours, tags_in, terms_of, with_matrices_in_use
from .remap import Remap
from .resample import Resample
from .sample_step import SampleStep
from .steps import Step
from .taps import Taps
from .user_step import Custom, CustomKernel

_TRANSPOSE = Orientation(transpose=True)


class CannotComputeError(Error):
    """The operation needs sample values, and the format has no whole-number ones."""


class View(NamedTuple):
    """One component, as it would look if it were written out now."""

    plane: int
    channel: int
    mapping: Mapping
    fills: tuple[int, ...] = ()


class Steps:
    """The planes and steps planned so far, shared by all the inputs of a plan."""

    def __init__(self) -> None:
        self.planes: list[Plane] = []
        self.steps: list[Step] = []
        self.losses: list[str] = []
        self.notes: list[str] = []
        self.revisions: list[str] = []
        self.is_format_chosen = False

    def new_plane(self, plane: Plane) -> int:
        self.planes.append(plane)
        return len(self.planes) - 1

    def views_of(self, number: int) -> list[View]:
        plane = self.planes[number]
        whole = Mapping.whole(plane.width, plane.height)
        return [View(number, channel, whole) for channel in range(plane.channels)]

    def gather(self, views: list[View], *, copy: bool = False) -> int:
        """A plane that holds these views as its channels."""
        if views == self.views_of(views[0].plane) and not copy:
            return views[0].plane
        if len({(view.mapping, self.planes[view.plane]) for view in views}) > 1:
            views = [self.views_of(self.gather([view]))[0] for view in views]
        mapping = views[0].mapping
        sources = tuple(dict.fromkeys(view.plane for view in views))
        sample_bytes = self.planes[sources[0]].sample_bytes
        target = self.new_plane(Plane(mapping.width, mapping.height, len(views), sample_bytes))
        channels = tuple((sources.index(view.plane), view.channel) for view in views)
        fills = tuple(zip(*(view.fills for view in views), strict=True))
        self.steps.append(
            Remap(target=target, sources=sources, channels=channels, mapping=mapping, fills=fills)
        )
        return target


class Canvas:
    """A picture part of the way through a chain. Operations call its methods."""

    def __init__(self, picture: Picture, steps: Steps) -> None:
        self.picture = picture
        self.steps = steps
        self.further_inputs: list[Canvas] = []
        self._views: dict[str, View] = {}
        for components, plane in zip(picture.format.planes, picture.planes, strict=True):
            self._show(components, steps.new_plane(plane))

    def orient(self, orientation: Orientation) -> None:
        before = self.picture
        self._move(lambda _, mapping: mapping.oriented(orientation))
        across, down = before.siting[::-1] if orientation.transpose else before.siting
        across = 1 - across if orientation.hflip else across
        down = 1 - down if orientation.vflip else down
        siting = (across, down) if (across, down) in SITINGS.values() else (0.0, down)
        if not orientation.transpose:
            self.picture = replace(before, siting=siting)
            self._rows_moved_by(before.height - 1 if orientation.vflip else 0)
            return
        turned = replace(before.format, subsampling=before.format.subsampling[::-1])
        self.picture = replace(
            before,
            width=before.height,
            height=before.width,
            format=turned,
            aspect=1 / before.aspect,
            siting=(across, down),
        ).read_like(before)
        self._mix_fields("a quarter turn")
        if turned == before.format:
            self.picture = replace(self.picture, siting=siting)
        else:
            self._resample(replace(self.picture, format=before.format, siting=before.siting))
            self.steps.losses.append(
                f"a quarter turn of {before.format.name} resamples its chroma; "
                "convert to 4:4:4 with format= first to avoid that"
            )

    def crop(self, x: int, y: int, width: int, height: int) -> None:
        self._move(lambda name, mapping: mapping.cropped(*self._box(name, x, y, width, height)))
        self.picture = self._sized(width, height)
        self._rows_moved_by(y)

    def pad(self, x: int, y: int, width: int, height: int, fill: str) -> None:
        self._need_samples()
        values = colour.sample_values(fill, self.picture)
        self._move(lambda name, mapping: mapping.padded(*self._box(name, x, y, width, height)))
        for name, view in self._views.items():
            self._views[name] = view._replace(fills=(*view.fills, values[name]))
        self.picture = self._sized(width, height)
        self._rows_moved_by(y)

    def resize(self, width: int, height: int, method: str) -> None:
        before = self.picture
        if height != before.height:
            self._mix_fields("scaling")
        aspect = before.aspect * Fraction(before.width * height, before.height * width)
        self._resample(replace(self._sized(width, height), aspect=aspect), method)

    def extend(self, width: int, height: int) -> None:
        """Grows the picture by repeating its right and bottom edges."""
        after = self._sized(width, height)
        pairs = zip(after.format.planes, self.picture.planes, after.planes, strict=True)
        for components, old, new in pairs:
            across = Taps(old.width, new.width, 0, 1, "nearest")
            self._filter(components, across, Taps(old.height, new.height, 0, 1, "nearest"))
        self.picture = after

    def convert(self, form: PixelFormat, like: Picture | None = None) -> None:
        """Changes the pixel format, and the range and matrix to those of `like`."""
        given = self.picture
        like = like or tags_in(given, form)
        result = replace(
            given,
            format=form,
            full_range=like.full_range,
            matrix=like.matrix,
            matrix_is_assumed=like.matrix_is_assumed,
            matrix_before_rgb=like.matrix_before_rgb,
        )
        if (form, like.full_range, like.matrix) == (given.format, given.full_range, given.matrix):
            return
        self._need_samples()
        if not form.can_compute:
            raise UsageError(f"can't convert to {form.name}")
        before, after = with_matrices_in_use(given, result, like)
        self.picture = before
        if recolours(before, after):
            self.note_matrix(given)
            if given.matrix_before_rgb not in (None, BT601) or YCGCO in (
                before.matrix,
                after.matrix,
            ):
                self.steps.revisions.append("the source's matrix")
            self._resample(_subsampled(before, (1, 1)))
        is_grey = not (before.format.has_chroma or before.format.is_rgb)
        self._recolour(after if is_grey else _subsampled(after, self.picture.format.subsampling))
        self._resample(after)
        self.picture = result

    def note_matrix(self, picture: Picture) -> None:
        """Says how a picture is read, where its colours are needed and no tag tells."""
        is_untagged = picture.matrix == UNSPECIFIED or picture.matrix_is_assumed
        if not (picture.format.has_chroma and is_untagged):
            return
        is_hd = picture.matrix_in_use == BT709
        self.steps.notes.append(
            f"the picture has no matrix tag, and is read as {'BT.709' if is_hd else 'BT.601'}, "
            "as players read it; setparams=colorspace=NAME says otherwise"
        )
        if is_hd:
            self.steps.revisions.append("untagged HD is BT.709")

    def change_samples(self, kind: type[SampleStep], names: str, *parameters: int) -> None:
        """Runs a step on those of the named components that the picture has."""
        self._need_samples()
        form = self.picture.format
        for components in form.planes:
            chosen = [name for name in components if name in names]
            for group in [components] if len(chosen) == len(components) else chosen:
                source = self._settle(group)
                target = self.steps.new_plane(self.steps.planes[source])
                step = kind(
                    target=target,
                    sources=(source,),
                    peak=form.peak,
                    shift=form.shift,
                    parameters=parameters,
                )
                self.steps.steps.append(step)
                self._show(group, target)

    def run(
        self, kernel: CustomKernel, size: tuple[int, int], sources: Callable[[int], list[int]]
    ) -> None:
        """Runs a kernel once for each plane, on the planes that `sources` gives for its number."""
        self._need_samples()
        after = self._sized(*size)
        for number, components in enumerate(after.format.planes):
            if reads := tuple(sources(number)):
                target = self.steps.new_plane(after.planes[number])
                step = Custom(
                    target=target,
                    sources=reads,
                    kernel=kernel,
                    format=after.format,
                    number=number,
                    frame_size=size,
                )
                self.steps.steps.append(step)
                self._show(components, target)
        self.picture = after

    def planes(self) -> list[int]:
        """Writes out whatever is pending, and gives the planes' numbers."""
        return [self._settle(components) for components in self.picture.format.planes]

    def _sized(self, width: int, height: int) -> Picture:
        return replace(self.picture, width=width, height=height).read_like(self.picture)

    def _show(self, components: str, plane: int) -> None:
        self._views.update(zip(components, self.steps.views_of(plane), strict=True))

    def _settle(self, components: str) -> int:
        plane = self.steps.gather([self._views[name] for name in components])
        self._show(components, plane)
        return plane

    def _move(self, change: Callable[[str, Mapping], Mapping]) -> None:
        for name, view in self._views.items():
            self._views[name] = view._replace(mapping=change(name, view.mapping))

    def _box(self, name: str, x: int, y: int, width: int, height: int) -> tuple[int, int, int, int]:
        across, down = self.picture.format.factors(name)
        return x // across, y // down, ceil_div(width, across), ceil_div(height, down)

    def _rows_moved_by(self, rows: int) -> None:
        if rows % 2 and self.picture.first_field:
            top_was_first = self.picture.first_field == "top"
            self.picture = replace(self.picture, first_field="bottom" if top_was_first else "top")

    def _mix_fields(self, cause: str) -> None:
        if self.picture.first_field:
            self.steps.losses.append(f"interlacing is lost: {cause} mixes the two fields")
            self.picture = replace(self.picture, first_field=None)

    def _need_samples(self) -> None:
        if not self.picture.format.can_compute:
            name = self.picture.format.name
            raise CannotComputeError(f"{name} can only be flipped, turned and cropped")

    def _resample(self, after: Picture, method: str = "bicubic") -> None:
        """Brings each plane to the size, subsampling and siting of `after`."""
        for components in self.picture.format.planes:
            across, down = (
                _taps(self.picture, after, components[0], axis, method) for axis in (0, 1)
            )
            if after.first_field and not down.is_identity:
                down = down._replace(by_field=True)
                self.steps.revisions.append("chroma field by field")
            self._filter(components, across, down)
        self.picture = after

    def _filter(self, components: str, across: Taps, down: Taps) -> None:
        form = self.picture.format
        # Start on the axis that the memory's rows already run across: it saves two transposes.
        transposed = self._views[components[0]].mapping.transposed
        for taps in (across, down) if transposed else (down, across):
            if taps.is_identity:
                continue
            self._need_samples()
            if taps is across:
                self._turn(components, _TRANSPOSE)
            # Flips needn't be written out first: the taps can read upwards, and a mirror can wait.
            flips = self._take_flips(components)
            source = self._settle(components)
            plane = replace(self.steps.planes[source], height=taps.target_length)
            target = self.steps.new_plane(plane)
            flipped_taps = taps._replace(upside_down=flips.vflip)
            self.steps.steps.append(
                Resample(
                    target=target,
                    sources=(source,),
                    taps=flipped_taps,
                    peak=form.peak,
                    shift=form.shift,
                )
            )
            self._show(components, target)
            self._turn(components, Orientation(hflip=flips.hflip))
            if taps is across:
                self._turn(components, _TRANSPOSE)

    def _turn(self, components: str, orientation: Orientation) -> None:
        for name in components:
            view = self._views[name]
            self._views[name] = view._replace(mapping=view.mapping.oriented(orientation))

    def _take_flips(self, components: str) -> Orientation:
        """Undoes the pending flips, and gives them."""
        across, down = self._views[components[0]].mapping.step
        flips = Orientation(hflip=across < 0, vflip=down < 0)
        self._turn(components, flips)
        return flips

    def _recolour(self, after: Picture) -> None:
        """Gives each component of `after` its depth, range and colour space."""
        before, old, new = self.picture, self.picture.format, after.format
        views = {}
        for components, plane in zip(new.planes, after.planes, strict=True):
            for name in components:
                zero, span = colour.levels(after, name)
                terms = terms_of(before, after, name)
                weights = {
                    source: share * span / colour.levels(before, source)[1]
                    for source, share in terms.items()
                }
                bias = zero - sum(w * colour.levels(before, s)[0] for s, w in weights.items())
                if name in "AX" and not terms:
                    bias = span
                elif (weights, bias, old.shift) == ({name: 1}, 0, new.shift):
                    views[name] = self._views[name]
                    continue
                sources = tuple(self._settle(source) for source in weights)
                target = self.steps.new_plane(replace(plane, channels=1))
                fixed = tuple(round(weight * (1 << MIX_BITS)) for weight in weights.values())
                rounding = round((bias + 0.5) * (1 << MIX_BITS))
                mix = Mix(
                    target=target,
                    sources=sources,
                    weights=fixed,
                    bias=rounding,
                    source_shift=old.shift,
                    peak=new.peak,
                    shift=new.shift,
                )
                self.steps.steps.append(mix)
                views[name] = self.steps.views_of(target)[0]
        self._views, self.picture = views, after


def _subsampled(picture: Picture, subsampling: tuple[int, int]) -> Picture:
    return replace(picture, format=replace(picture.format, subsampling=subsampling))


def _taps(before: Picture, after: Picture, component: str, axis: int, method: str) -> Taps:
    def grid(picture: Picture) -> tuple[int, float]:
        """The number of samples, and how far into its own cell each one lies."""
        size, factor = (
            (picture.width, picture.height)[axis],
            picture.format.factors(component)[axis],
        )
        return ceil_div(size, factor), (0.5 + picture.siting[axis] * (factor - 1)) / factor

    (old_length, old_place), (new_length, new_place) = grid(before), grid(after)
    step = old_length / new_length  # as in swscale, an odd size's last chroma cell counts in full
    return Taps(old_length, new_length, new_place * step - old_place, step, method)
