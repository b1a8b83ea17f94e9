"""Surfaces, events, and the caller's own queue."""

import array
import threading

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from conftest import DEVICES

import vidkernel
from vidkernel import Stage


def nv12(width=40, height=20, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height * 3 // 2, width), np.uint8)


def flipped(frame):
    height = len(frame) * 2 // 3
    return np.vstack([frame[:height][::-1], frame[height:][::-1]])


class OnlyDLPack:
    """What a torch tensor looks like from outside."""

    def __init__(self, memory):
        self.__dlpack__, self.__dlpack_device__ = memory.__dlpack__, memory.__dlpack_device__


@pytest.mark.parametrize("width", [64, 38])
def test_pooled_surfaces(anywhere, width):
    frame = nv12(width)
    with Stage(**anywhere) as stage:
        source, target = stage.surface(width, 20), stage.surface(width, 20)
        y, uv = source.map()
        assert (y.shape, uv.shape) == ((20, width), (10, width // 2, 2))
        y[:], uv[:] = frame[:20], frame[20:].reshape(uv.shape)
        source.unmap()
        assert stage.process_surface(source, target).result(30) is target
        with target.mapped() as (y, uv):
            np.testing.assert_array_equal(np.vstack([y, uv.reshape(10, -1)]), flipped(frame))


@pytest.mark.parametrize(
    "wrap", [np.asarray, np.ravel, memoryview, OnlyDLPack, lambda a: [a[:20], a[20:]]]
)
def test_registered_memory_is_worked_on_and_mapped_where_it_is(anywhere, wrap):
    frame, result = nv12(), np.zeros((30, 40), np.uint8)
    with Stage(**anywhere) as stage:
        source, target = (stage.register(wrap(memory), 40, 20) for memory in (frame, result))
        stage.process_surface(source, target)
        with target.mapped() as (y, _):
            assert np.shares_memory(y, result)
    np.testing.assert_array_equal(result, flipped(frame))


@pytest.mark.parametrize("width", [32, 38])
def test_bytes_beside_a_registered_rectangle_are_untouched(anywhere, width):
    frame, canvas = nv12(width), np.full((32, 67), 9, np.uint8)
    with Stage(**anywhere) as stage:
        source = stage.register(frame.tobytes(), width, 20)
        stage.process_surface(source, stage.register(canvas[1:31, 5 : 5 + width], width, 20))
    np.testing.assert_array_equal(canvas[1:31, 5 : 5 + width], flipped(frame))
    canvas[1:31, 5 : 5 + width] = 9
    assert (canvas == 9).all()


@pytest.mark.parametrize("as_views", [True, False])
def test_tiles_of_one_canvas_never_become_overlapping_buffers(on_device, monkeypatch, as_views):
    wrapped, real = [], cl.Buffer

    def recording(context, flags, size=0, hostbuf=None):
        if flags & cl.mem_flags.USE_HOST_PTR:
            wrapped.append(hostbuf)
        return real(context, flags, size, hostbuf)

    canvas = np.random.default_rng(0).integers(0, 256, (21, 96), np.uint8)
    before = canvas.copy()
    with Stage(**on_device) as stage, monkeypatch.context() as patch:
        patch.setattr(cl, "Buffer", recording)
        source, *targets = (
            stage.register(canvas[:20, x : x + 32], 32, 20, "gray")
            if as_views
            else stage.register(canvas.ravel()[x:], 32, 20, "gray", pitch=96)
            for x in (0, 32, 64)
        )
        for target in targets:
            stage.process_surface(source, target)
    assert not any(np.may_share_memory(span, canvas) for span in wrapped)
    tile = before[:20, :32]
    np.testing.assert_array_equal(canvas[:20], np.hstack([tile, tile[::-1], tile[::-1]]))


def test_a_channels_first_tensor(anywhere):
    given, result = nv12(8, 16).reshape(3, 8, 8), np.zeros((3, 8, 8), np.uint8)
    with Stage(**anywhere) as stage:
        stage.process_surface(*(stage.register(each, 8, 8, "gbrp") for each in (given, result)))
        with pytest.raises(vidkernel.UsageError, match="other pixels"):
            stage.register(np.zeros((5, 7, 4), np.uint8), 7, 5, "rgb24")
    np.testing.assert_array_equal(result, given[:, ::-1])


@pytest.mark.parametrize("device", [each.index for each in DEVICES if each.shares_host_memory])
def test_no_copy_where_the_device_shares_host_memory(monkeypatch, device):
    monkeypatch.setattr("vidkernel.devices.opencl.slot.Slot._transfer", None)
    frame, result = nv12(), np.zeros((30, 40), np.uint8)
    with Stage(device=device) as stage:
        stage.process_surface(stage.register(frame, 40, 20), stage.register(result, 40, 20))
    np.testing.assert_array_equal(result, flipped(frame))


def test_work_on_one_surface_happens_in_order(on_device):
    frame = nv12(640, 360)
    with Stage(**on_device) as stage:
        one, other = stage.register(memory := frame.copy(), 640, 360), stage.surface(640, 360)
        for _ in range(20):
            stage.process_surface(one, other)
            stage.process_surface(other, one)
    np.testing.assert_array_equal(memory, frame)


def test_work_waits_for_a_user_event(on_device):
    frame, result = np.zeros((30, 40), np.uint8), np.ones((30, 40), np.uint8)
    with Stage(**on_device) as stage:
        gate = cl.UserEvent(stage.context)
        surfaces = [stage.register(memory, 40, 20) for memory in (frame, result)]
        future = stage.process_surface(*surfaces, wait_for=[gate])
        try:
            with pytest.raises(TimeoutError):
                future.result(0.3)
            assert (result == 1).all()
            frame[:] = nv12()
        finally:
            gate.set_status(cl.command_execution_status.COMPLETE)
        future.result(30)
    np.testing.assert_array_equal(result, flipped(nv12()))


def test_frames_in_flight_are_bounded(on_device):
    with Stage(in_flight=2, **on_device) as stage:
        gate = cl.UserEvent(stage.context)
        source, *targets = (stage.surface(32, 16) for _ in range(4))
        for target in targets[:2]:
            stage.process_surface(source, target, wait_for=[gate])
        third = threading.Thread(target=stage.process_surface, args=(source, targets[2]))
        third.start()
        third.join(0.3)
        was_blocked = third.is_alive()
        gate.set_status(cl.command_execution_status.COMPLETE)
        third.join()
    assert was_blocked


@pytest.mark.parametrize("device", DEVICES, ids=lambda device: str(device.index))
def test_the_callers_queue_and_device_memory(device):
    context = cl.Context([device.handle])  # Intel's queues don't keep their context alive
    queue = cl.CommandQueue(context)
    frame, result = nv12(), np.zeros((30, 40), np.uint8)
    given, between = cl.array.to_device(queue, frame), cl.array.zeros(queue, (30, 40), np.uint8)
    with Stage(queue=queue) as stage:
        assert stage.context == queue.context
        middle = stage.register(between.data, 40, 20)
        stage.process_surface(stage.register(given, 40, 20), middle)
        np.testing.assert_array_equal(between.get(), flipped(frame))  # the queue keeps the order
        stage.process_surface(middle, stage.register(result, 40, 20))
        with pytest.raises(vidkernel.Error, match="can't map"):
            middle.map()
    np.testing.assert_array_equal(result, frame)
    with (
        Stage(device=device.index) as stage,
        pytest.raises(vidkernel.Error, match="another context"),
    ):
        stage.register(given, 40, 20)


def test_each_step_out_of_order_is_an_error(anywhere):
    def refused(message, action, *arguments):
        with pytest.raises(vidkernel.Error, match=message):
            action(*arguments)

    with Stage(**anywhere) as stage, Stage(**anywhere) as foreign:
        memory = array.array("B", bytes(1200))
        surface, other = stage.register(memory, 40, 20), stage.surface(40, 20)
        refused("already registered", stage.register, memory, 40, 20)
        refused("needs 1200 bytes", stage.register, bytearray(100), 40, 20)
        refused("can't register a str", stage.register, "pixels", 40, 20)
        refused("isn't mapped", surface.unmap)
        y, _ = surface.map()
        refused("it is mapped", surface.map)
        refused("it is mapped", surface.release)
        refused("it is mapped", stage.process_surface, surface, other)
        refused("it is mapped", stage.process_surface, other, surface)
        surface.unmap()
        assert not y.flags.writeable
        refused("into itself", stage.process_surface, surface, surface)
        refused("not 40x20 nv12", stage.process_surface, surface, stage.surface(20, 40))
        refused("read-only", stage.process_surface, surface, stage.register(bytes(1200), 40, 20))
        refused("another stage", stage.process_surface, surface, foreign.surface(40, 20))
        surface.release()
        for action in (surface.map, surface.unmap, surface.release):
            refused("released", action)
        refused("released", stage.process_surface, surface, other)
        stage.register(memory, 40, 20)
    refused("stage closed", other.map)
