"""Everything about an output that is decided before the first frame is processed."""

from dataclasses import dataclass

import av

from ..errors import UsageError
from ..graph.filter_graph import FilterGraph
from ..graph.retiming import retimer
from ..media.writing import muxer_probe
from ..media.writing.containers import Container
from ..media.writing.encoder_choice import Request, choose_encoding
from ..media.writing.encoding import Encoding
from ..media.writing.layout import Layout
from ..media.writing.tracks import label
from ..plan.adapting import Fit
from .ffmpeg_line import FFmpegLine
from .inputs import Inputs
from .losses import losses_beside_the_pixels, without_followers
from .stills import as_a_still

_SIZE_CHANGES = "the chain's pictures change size midway: later ones are fitted inside the first"


@dataclass(frozen=True, kw_only=True)
class JobPlan:
    layout: Layout
    graph: FilterGraph  # from the stored picture to the encoder's
    codec: str
    passes: int = 0
    revisions: tuple[str, ...] = ()

    @property
    def encoding(self) -> Encoding:
        assert isinstance(self.layout.video, Encoding)
        return self.layout.video


def plan_job(inputs: Inputs, container: Container, probes_muxer: bool = True) -> JobPlan:
    """Names every loss that can be foreseen. A segment has no other tracks, and needs no
    rehearsal."""
    source, graph = (
        inputs.source,
        as_a_still(inputs) if container.is_for_image_viewers else inputs.graph,
    )
    stream = graph.describe(inputs.streams).output
    request = Request(
        source=source,
        stream=stream,
        container=container,
        encoder_options=inputs.settings.encoder_options,
        is_on_a_device=not graph.has_ffmpeg or bool(graph.last_run.operations),
        is_format_chosen=any(each.operation.name == "format" for each in graph.vertices),
    )
    choice = choose_encoding(
        request, lambda tried: muxer_probe.try_header(Layout(source, container, tried))
    )
    if (
        graph.has_ffmpeg or graph.in_python
    ):  # or an encoder would stretch such frames without a word
        graph = graph.ending_with(Fit(stream.picture, loss=_SIZE_CHANGES))
    graph = graph.ending_with(*choice.operations)
    described = graph.describe(inputs.streams)
    layout = Layout(
        source, container, _fed_on_cuda(inputs, choice.encoding), unwanted=inputs.settings.unwanted
    )
    layout, losses, notes = (
        muxer_probe.complete(layout, inputs.sound) if probes_muxer else (layout, [], [])
    )
    if graph.has_ffmpeg and (name := retimer(graph, inputs.streams[0].clock)):
        line = inputs.settings.ffmpeg_line
        layout, dropped = without_followers(layout, "-r" if line and line.input_rate else name)
        losses += dropped
    layout = starting_at_zero(layout)
    if probes_muxer and inputs.settings.ffmpeg_line:
        _check_against(inputs.settings.ffmpeg_line, layout, inputs)
    side_losses = losses_beside_the_pixels(
        source.properties.side_data_names, source.has_captions, choice.encoding
    )
    inputs.findings.lose(*described.losses, *choice.losses, *side_losses, *losses)
    inputs.findings.note(*choice.notes, *notes)
    return JobPlan(
        layout=layout,
        graph=graph,
        codec=choice.encoding.encoder,
        passes=described.passes,
        revisions=(
            *described.revisions,
            *choice.encoding.picture.extras._replace(icc_profile=None).names(),
        ),
    )


def starting_at_zero(layout: Layout) -> Layout:
    """A broadcast's clock stays as it is, since MPEG's containers can't start before zero."""
    if layout.container.name in ("mpegts", "vob"):
        return layout
    return layout._replace(
        start=layout.source.start_of(mapping.stream for mapping in layout.mappings)
    )


def _check_against(line: FFmpegLine, layout: Layout, inputs: Inputs) -> None:
    """Refuses where a pasted line would do something else in FFmpeg."""
    for mapping in layout.mappings:
        if mapping.encoder and mapping.stream.type in line.copied:
            raise UsageError(
                f"{label(mapping.stream)} can't be copied into {layout.container.name}; without "
                "the flag that asks for a copy, it is converted"
            )
    if not (inputs.source.container.streams.audio or "audio" in inputs.settings.unwanted):
        for name in (other.name for other in inputs.further if other.container.streams.audio):
            raise UsageError(f"FFmpeg would take the sound of {name}; write --audio {name}, or -an")


def _fed_on_cuda(inputs: Inputs, encoding: Encoding) -> Encoding:
    """NVENC takes frames where they are, unless only frames on the host can say all there is to
    say."""
    is_plain = not (encoding.picture.first_field or inputs.source.has_captions)
    if not (
        encoding.encoder.endswith("_nvenc")
        and encoding.pixel_format in ("nv12", "p010le")
        and is_plain
    ):
        return encoding
    backend = inputs.device_context.backend
    if backend.nvidia_gpu is None or backend.why_no_sharing():
        return encoding
    fed = encoding._replace(cuda_gpu=backend.nvidia_gpu())
    try:
        fed.open()
    except (av.FFmpegError, NotImplementedError):
        return encoding
    return fed
