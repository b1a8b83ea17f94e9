"""pyopencl's types, for annotations outside this package."""

from pyopencl import Buffer, CommandQueue, Context, Event

__all__ = ["Buffer", "CommandQueue", "Context", "Event"]
