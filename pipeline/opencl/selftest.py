"""Proves one device. Runs as a child process, since a broken runtime can abort its host.

python -m vidkernel.opencl.selftest INDEX CHECK...
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl

from ..errors import Error
from ..picture import reference
from ..picture.formats import FORMATS
from ..picture.memory import Region
from ..picture.operations import VFlip
from ..picture.picture import Picture
from ..picture.plan import make_plan
from .backend import DeviceBackend
from .devices import image_format, list_devices
from .runtime import BuildError, Runtime, defines, kernel_file, open_runtime

_SIDE = 4
_MEMORY_CAP = 256 << 20
_TEXEL_BYTES = 16
_RAW: Any = cl._cl  # pyopencl's enqueue_copy refuses one-dimensional images
_TYPE = cl.mem_object_type
# Each kind's OpenCL type, its number of coordinates, and what sampling at (2.25, 1.75) gives.
_KINDS = {
    "3D": (_TYPE.IMAGE3D, 3, [1.75, 1.25]),
    "2D": (_TYPE.IMAGE2D, 2, [1.75, 1.25]),
    "2D array": (_TYPE.IMAGE2D_ARRAY, 3, [1.75, 1.25]),
    "1D array": (_TYPE.IMAGE1D_ARRAY, 2, [1.75]),
    "1D buffer": (_TYPE.IMAGE1D_BUFFER, 1, [2.0]),
}


def check_flip(memory: str, runtime: Runtime) -> None:
    plan = make_plan([VFlip()], Picture(301, 27, FORMATS["nv12"]))
    noise = np.random.default_rng(1)
    sources = [
        noise.integers(0, 256, plane.empty().shape, np.uint8) for plane in plan.inputs[0].planes
    ]
    targets = [np.zeros_like(plane.empty()) for plane in plan.output.planes]
    runner = DeviceBackend(runtime, memory).runner(plan, 1)
    runner.start([*map(Region.of, sources)], [*map(Region.of, targets)], 0, 0).wait()
    if not all(map(np.array_equal, targets, reference.run(plan, sources))):
        raise Error("the flipped frame has wrong bytes")


def check_image(kind: str, widest: bool, runtime: Runtime) -> None:
    image_type, dimensions, expected = _KINDS[kind]
    handle, context = runtime.device.handle, runtime.context
    width = _SIDE
    if widest:
        limit = handle.image3d_max_width if kind == "3D" else handle.image2d_max_width
        cap = min(_MEMORY_CAP, handle.max_mem_alloc_size)
        width = min(limit, cap // (_TEXEL_BYTES * _SIDE ** (dimensions - 1)))
    shape = (width, _SIDE, _SIDE)[:dimensions]
    queue, flags = cl.CommandQueue(context), cl.mem_flags.READ_WRITE
    description: Any = cl.ImageDescriptor()
    description.image_type = image_type
    description.shape = shape[:-1] if "array" in kind else shape
    description.array_size = _SIDE if "array" in kind else 0
    description.pitches = (0, 0)
    description.num_mip_levels = description.num_samples = 0
    storage = cl.Buffer(context, flags, width * _TEXEL_BYTES) if kind == "1D buffer" else None
    description.buffer = storage
    image = cl.Image(context, flags, image_format("RGBA", "FLOAT"), desc=description,
                     _through_create_image=True)  # fmt: skip
    origin = (0,) * dimensions

    texels = np.zeros((*shape[::-1], 4), np.float32)
    cl.enqueue_fill_image(queue, image, np.ones(4, np.float32), origin, shape)
    _RAW._enqueue_read_image(queue, image, origin, shape, texels)
    if not (texels == 1).all():
        raise Error("an image filled with 1.0 read back as something else")

    coordinates = np.indices(shape[::-1])[::-1]
    texels[..., : min(dimensions, 2)] = np.moveaxis(coordinates[:2], 0, -1)
    _RAW._enqueue_write_image(queue, image, origin, shape, texels)
    switch = defines({"IMAGE_" + kind.upper().replace(" ", "_"): 1})
    kernel = runtime.kernel(switch + kernel_file("sample_image.cl"), "sample_image")
    found, result = np.zeros(4, np.float32), cl.Buffer(context, flags, 16)
    kernel(queue, (1,), None, image, result)
    cl.enqueue_copy(queue, found, result)
    if not np.allclose(found[: len(expected)], expected, atol=0.01):
        raise Error(f"sampling gave {found[: len(expected)].tolist()}, not {expected}")


_CHECKS: dict[str, Callable[[Runtime], None]] = {
    **{f"flip on {memory}s": partial(check_flip, memory) for memory in ("buffer", "image")},
    **{f"{kind} image": partial(check_image, kind, False) for kind in _KINDS},
    **{f"widest {kind} image": partial(check_image, kind, True) for kind in ("2D", "3D")},
}


def main(index: str, *checks: str) -> None:
    device = list_devices()[int(index)]
    for check in checks:
        try:
            _CHECKS[check](open_runtime(device))
            problem = None
        except (Error, BuildError, cl.Error) as error:
            problem = " ".join(str(error).split())
        print(json.dumps({"check": check, "problem": problem}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
