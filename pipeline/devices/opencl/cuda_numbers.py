"""Finds an OpenCL device among CUDA's, by which hardware decoders are named."""

import contextlib
import ctypes
import sys

import pyopencl as cl


def cuda_number(handle: cl.Device) -> int:
    """By the place on the bus, since the two lists may be in different orders."""
    with contextlib.suppress(cl.Error, OSError):
        slot = handle.pci_slot_id_nv >> 3  # the low bits are the function's number
        place = f"{handle.pci_domain_id_nv:04x}:{handle.pci_bus_id_nv:02x}:{slot:02x}.0"
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        number = ctypes.c_int()
        driver.cuInit(0)
        if driver.cuDeviceGetByPCIBusId(ctypes.byref(number), place.encode()) == 0:
            return number.value
    return handle.platform.get_devices().index(handle)  # the driver's usual order for both
