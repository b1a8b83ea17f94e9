"""Memory that CUDA and OpenCL both see, through `cl_khr_external_memory`. pyopencl has no wrapper
for that, so this calls the loader that it has loaded."""

import contextlib
import ctypes
import functools
import os
import threading
from collections.abc import Iterator
from typing import NamedTuple, cast

import pyopencl as cl

from ...errors import Error
from ...picture.formats import ceil_div
from ...picture.memory import CudaMemory
from ..cuda.gpu import NoCudaError, bindings, call, open_gpu
from .cuda_numbers import cuda_number
from .runtime import Runtime

_EXTENSION = "cl_khr_external_memory_opaque_fd"
_OPAQUE_DESCRIPTOR = 0x2060
_SIZE_STEP = 16 << 20  # a multiple of CUDA's granularity, and coarse enough for blocks to be reused
_MOST_IDLE_BYTES = 2 << 30
_POINTER = ctypes.c_void_p
_HANDOVER = ctypes.CFUNCTYPE(
    ctypes.c_int, _POINTER, ctypes.c_uint, _POINTER, ctypes.c_uint, _POINTER, _POINTER
)
_opening = threading.Lock()


class SharedBlock(NamedTuple):
    """One allocation, as OpenCL and as CUDA see it."""

    buffer: cl.Buffer
    cuda: CudaMemory
    size: int


class Sharing:
    """A thread-safe pool of memory that CUDA and OpenCL both see. Making a block takes
    milliseconds, so idle ones are kept."""

    def __init__(self, runtime: Runtime) -> None:
        device = runtime.device
        if not device.is_nvidia:
            raise NoCudaError(f"the device {device.name} is no NVIDIA GPU")
        if _EXTENSION not in device.handle.extensions:
            raise NoCudaError(f"the driver of {device.name} lacks {_EXTENSION}")
        self.gpu = open_gpu(cuda_number(device.handle))
        self._context = runtime.context
        self._idle: list[SharedBlock] = []
        self._lock = threading.RLock()
        self._loader = ctypes.CDLL(cl._cl.__file__)
        find = self._loader.clGetExtensionFunctionAddressForPlatform
        find.restype = _POINTER
        platform = _POINTER(device.handle.platform.int_ptr)
        self._acquire, self._release = (
            _HANDOVER(find(platform, f"clEnqueue{verb}ExternalMemObjectsKHR".encode()))
            for verb in ("Acquire", "Release")
        )
        self.give_back(self.take(1))  # to fail now, while frames can still go another way

    def take(self, size: int) -> SharedBlock:
        size = ceil_div(size, _SIZE_STEP) * _SIZE_STEP
        with self._lock:
            for place, block in enumerate(self._idle):
                if block.size == size:
                    return self._idle.pop(place)
        with self.gpu.current():
            return self._new_block(size)

    def give_back(self, block: SharedBlock) -> None:
        with self._lock:
            self._idle.append(block)
            while sum(each.size for each in self._idle) > _MOST_IDLE_BYTES:
                oldest = self._idle.pop(0)
                oldest.buffer.release()
                with self.gpu.current():
                    call("cuMemUnmap", oldest.cuda.address, oldest.size)
                    call("cuMemAddressFree", oldest.cuda.address, oldest.size)

    @contextlib.contextmanager
    def acquired(self, block: SharedBlock, queue: cl.CommandQueue) -> Iterator[None]:
        """For OpenCL's use. CUDA's work on the block must be complete."""
        arguments = queue.int_ptr, 1, ctypes.byref(_POINTER(block.buffer.int_ptr)), 0, None, None
        if status := self._acquire(*arguments):
            raise Error(f"OpenCL can't acquire CUDA's memory (error {status})")
        try:
            yield
        finally:
            self._release(*arguments)

    def _new_block(self, size: int) -> SharedBlock:
        cuda = bindings()
        as_descriptor = cuda.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
        properties, access = cuda.CUmemAllocationProp(), cuda.CUmemAccessDesc()
        properties.type = cuda.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.requestedHandleTypes = as_descriptor
        access.flags = cuda.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        self.gpu.locate(properties.location)
        self.gpu.locate(access.location)
        handle = call("cuMemCreate", size, properties, 0)
        try:
            address = call("cuMemAddressReserve", size, 0, 0, 0)
            call("cuMemMap", address, size, 0, handle, 0)
            call("cuMemSetAccess", address, size, [access], 1)
            descriptor = int(call("cuMemExportToShareableHandle", handle, as_descriptor, 0))
        finally:
            call("cuMemRelease", handle)  # the mapping keeps the memory
        return SharedBlock(
            self._imported(descriptor, size), CudaMemory(int(address), self.gpu.number, None), size
        )

    def _imported(self, descriptor: int, size: int) -> cl.Buffer:
        """The runtime takes the descriptor over."""
        create, status = self._loader.clCreateBufferWithProperties, ctypes.c_int()
        create.restype = _POINTER
        properties = (ctypes.c_uint64 * 3)(_OPAQUE_DESCRIPTOR, descriptor, 0)
        flags = ctypes.c_uint64(cl.mem_flags.READ_WRITE)
        pointer = create(
            _POINTER(self._context.int_ptr),
            properties,
            flags,
            ctypes.c_size_t(size),
            None,
            ctypes.byref(status),
        )
        if status.value:
            os.close(descriptor)
            raise Error(f"OpenCL can't import CUDA's memory (error {status.value})")
        return cast(cl.Buffer, cl.Buffer.from_int_ptr(pointer, retain=False))


def sharing_on(runtime: Runtime) -> Sharing | str:
    """Or the reason why there is none."""
    with _opening:
        return _sharing_on(runtime)


@functools.lru_cache(maxsize=16)
def _sharing_on(runtime: Runtime) -> Sharing | str:
    try:
        return Sharing(runtime)
    except (Error, AttributeError) as error:  # an old loader lacks the functions
        return str(error)
