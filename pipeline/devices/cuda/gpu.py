"""One of CUDA's GPUs, in the context that PyAV, torch, CuPy and JAX use too.

All our copies go on the default stream, where FFmpeg's decoders put theirs."""

import contextlib
import functools
import importlib
import os
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...errors import Error
from ...picture.formats import Plane
from ...picture.memory import CudaMemory, Region

_KEPT_BYTES = 1 << 30  # of freed memory, for the next results
_opening = threading.Lock()


class NoCudaError(Error):
    """The message says why."""


@functools.cache
def bindings() -> Any:
    try:
        return importlib.import_module("cuda.bindings.driver")
    except ImportError:
        raise NoCudaError("cuda-bindings isn't installed; it is vidkernel's [cuda] extra") from None


def call(name: str, *arguments: object) -> Any:
    """Gives the function's first result."""
    status, *results = getattr(bindings(), name)(*arguments)
    if status:
        raise Error(f"CUDA's {name} failed: {status.name}")
    return results[0] if results else None


class Gpu:
    """Safe to share between threads."""

    def __init__(self, number: int) -> None:
        self.number, cuda = number, bindings()
        call("cuInit", 0)
        device = call("cuDeviceGet", number)
        # FFmpeg refuses the context without this.
        call("cuDevicePrimaryCtxSetFlags", device, cuda.CUctx_flags.CU_CTX_SCHED_BLOCKING_SYNC)
        self._context = call("cuDevicePrimaryCtxRetain", device)
        self._process = os.getpid()
        properties = cuda.CUmemPoolProps()
        properties.allocType = cuda.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        self.locate(properties.location)
        with self.current():
            self._pool = call("cuMemPoolCreate", properties)
            threshold = cuda.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
            call("cuMemPoolSetAttribute", self._pool, threshold, cuda.cuuint64_t(_KEPT_BYTES))

    def locate(self, location: Any) -> None:
        location.type = bindings().CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        location.id = self.number

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        """Copies and `wait` need this. The thread's own context comes back afterwards."""
        call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            call("cuCtxPopCurrent")

    def allocate(self, size: int) -> CudaMemory:
        """It is freed when nothing refers to it any more."""
        with self.current():
            address = int(call("cuMemAllocFromPoolAsync", max(size, 1), self._pool, 0))
        lease = Lease()
        weakref.finalize(lease, self._free, address, lease.streams).atexit = False
        return CudaMemory(address, self.number, lease)

    def wait(self, for_all_streams: bool = False) -> None:
        call("cuCtxSynchronize") if for_all_streams else call("cuStreamSynchronize", 0)

    def copy(self, source: Region, target: Region, row_bytes: int, rows: int) -> None:
        """Either may be on the host, and then the copy is done before this returns."""
        cuda = bindings()
        kinds = cuda.CUmemorytype
        copy = cuda.CUDA_MEMCPY2D()
        copy.WidthInBytes, copy.Height = row_bytes, rows
        copy.srcPitch, copy.dstPitch = source.pitch, target.pitch
        if source.on_host:
            copy.srcMemoryType, copy.srcHost = (
                kinds.CU_MEMORYTYPE_HOST,
                source.memory.ctypes.data + source.offset,
            )
        else:
            copy.srcMemoryType, copy.srcDevice = (
                kinds.CU_MEMORYTYPE_DEVICE,
                source.memory.address + source.offset,
            )
        if target.on_host:
            copy.dstMemoryType, copy.dstHost = (
                kinds.CU_MEMORYTYPE_HOST,
                target.memory.ctypes.data + target.offset,
            )
        else:
            copy.dstMemoryType, copy.dstDevice = (
                kinds.CU_MEMORYTYPE_DEVICE,
                target.memory.address + target.offset,
            )
        call("cuMemcpy2DAsync", copy, 0)
        if source.on_host or target.on_host:
            self.wait()

    def _free(self, address: int, other_streams: set[int]) -> None:
        if os.getpid() == self._process:
            with contextlib.suppress(Error), self.current():
                if other_streams:  # whose work on it may still be queued
                    self.wait(for_all_streams=True)
                call("cuMemFreeAsync", address, 0)


class Lease:
    def __init__(self) -> None:
        self.streams: set[int] = set()  # those it was lent to, other than the default one


def open_gpu(number: int) -> Gpu:
    with _opening:
        try:
            return _gpu(number)
        except (Error, RuntimeError) as error:  # the second is how a missing driver shows
            raise NoCudaError(f"CUDA can't be used: {str(error).splitlines()[0]}") from None


@functools.cache
def _gpu(number: int) -> Gpu:
    return Gpu(number)


def copy_plane(source: Region, target: Region, plane: Plane) -> None:
    """Between the host and CUDA, in any direction, and waits for it."""
    if source.on_host and target.on_host:
        target.rows(plane)[:] = source.rows(plane)
        return
    if source.pitch < 0:
        source = Region.of(np.ascontiguousarray(source.rows(plane)))
    gpu = open_gpu((source if source.on_cuda else target).memory.gpu)
    with gpu.current():
        gpu.copy(source, target, plane.row_bytes, plane.height)
        gpu.wait()
