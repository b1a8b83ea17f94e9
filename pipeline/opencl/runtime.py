"""An open device: its context and the programs built for it."""

import contextlib
import functools
import hashlib
import os
import threading
import warnings
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import pyopencl as cl

from ..picture.memory import Bytes, aligned_bytes
from .devices import Device, device_errors, image_formats

_BUILT_IN = ("remap", "resample")  # the kernels of everyday jobs
_opening = threading.Lock()


class BuildError(Exception):
    def __init__(self, log: str, code: str | bytes) -> None:
        super().__init__(log)
        self.code = code


class Runtime:
    """Safe to share between threads. Kernels are not: each user makes its own from a program."""

    def __init__(self, device: Device, context: cl.Context) -> None:
        self.device = device
        self.context = context
        self._building = threading.Lock()
        self._built = functools.lru_cache(maxsize=256)(self._build)

    @functools.cached_property
    def image_formats(self) -> set[tuple[str, str]]:
        return image_formats(self.context) if self.device.has_images else set()

    def kernel(self, code: str | bytes, name: str) -> cl.Kernel:
        with self._building:
            program = self._built(code, name in _BUILT_IN)
            if isinstance(program, str):
                raise BuildError(program, code)
            return cl.Kernel(program, name)

    def table(self, content: bytes) -> cl.Buffer:
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(self.context, flags, hostbuf=content)

    def host_memory(self, size: int) -> Bytes:
        """Pinned where transfers cross a bus, which makes them four times as fast."""
        if self.device.shares_host_memory:
            return aligned_bytes(size)
        with device_errors(self.device):
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
            access: Any = cl.map_flags.READ | cl.map_flags.WRITE
            pinned = cl.Buffer(self.context, flags, size)
            mapped: Bytes = cl.enqueue_map_buffer(
                self._mapping_queue, pinned, access, 0, (size,), np.dtype(np.uint8)
            )[0]
            return mapped

    @functools.cached_property
    def _mapping_queue(self) -> cl.CommandQueue:
        return cl.CommandQueue(self.context, self.device.handle)

    def _build(self, code: str | bytes, is_ours: bool) -> cl.Program | str:
        """The program, or the log of why there is none."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", cl.CompilerWarning)  # raised on clean builds too
            try:
                # Other runtimes are cached by themselves or by pyopencl. PoCL is too, but it
                # runs the preprocessor to look a program up, at 50 ms each.
                if is_ours and self.device.is_pocl and isinstance(code, str):
                    return self._from_cached_binary(code)
                return self._compile(code)
            except cl.Error as error:
                return str(error)

    def _compile(self, *code: Any) -> cl.Program:
        program = cl.Program(self.context, *code)
        program.build("-w", devices=[self.device.handle])
        return program

    def _from_cached_binary(self, code: str) -> cl.Program:
        device = self.device
        path = cache_path("program", code, device.name, device.handle.platform.version)
        with contextlib.suppress(OSError, cl.Error):
            stored = path.read_bytes()
            if hashlib.sha256(binary := stored[32:]).digest() == stored[:32]:
                return self._compile([device.handle], [binary])
        program = self._compile(code)
        binary = program.binaries[program.devices.index(device.handle)]
        with contextlib.suppress(OSError):  # the digest catches a write that was cut short
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(hashlib.sha256(binary).digest() + binary)
        return program


def open_runtime(device: Device) -> Runtime:
    """The process keeps one for each device, so that a second job starts at once."""
    with _opening, device_errors(device):
        return _runtime(device)


@functools.cache
def _runtime(device: Device) -> Runtime:
    return Runtime(device, cl.Context([device.handle]))


def defines(values: Mapping[str, int | str]) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in values.items())


@functools.cache
def kernel_file(name: str) -> str:
    return resources.files("vidkernel.kernels").joinpath(name).read_text("utf-8")


def cache_path(kind: str, *identity: object) -> Path:
    folder = os.environ.get("VIDKERNEL_CACHE") or platformdirs.user_cache_dir("vidkernel")
    return Path(folder, f"{kind}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}")
