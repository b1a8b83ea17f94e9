"""The stage in other people's loops: ownership, laziness, futures, arrays and threads."""

import asyncio
import gc
import itertools
import threading
import weakref
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pytest
from helpers import (
    assert_moved,
    noise,
    pixels,
)

import vidkernel
from vidkernel import Stage
from vidkernel.devices.opencl.slot import Slot


def upside_down(plane):
    return plane[::-1]


def test_time_and_colour_follow_the_frame(anywhere, capfd):
    frame = noise(32, 16, seed=7)
    frame.colorspace, frame.color_range, frame.color_trc, frame.color_primaries = 9, 2, 16, 9
    with Stage(**anywhere) as stage:
        out = stage.process(frame)
    for name in (
        "pts",
        "duration",
        "time_base",
        "colorspace",
        "color_range",
        "color_trc",
        "color_primaries",
    ):
        assert getattr(out, name) == getattr(frame, name)
    assert capfd.readouterr() == ("", "")


def test_results_stay_valid_while_kept_and_inputs_are_not_written(anywhere):
    frames = [noise(64, 32, seed=seed) for seed in range(60)]
    with Stage(**anywhere) as stage:
        kept = list(stage.map(frames))
        only_a_view = pixels(stage.process(frames[0]))[0]
        list(stage.map(frames))
    del stage
    gc.collect()
    for seed, result in enumerate(kept):
        assert_moved(result, noise(64, 32, seed=seed), upside_down)
        assert_moved(frames[seed], noise(64, 32, seed=seed), lambda plane: plane)
    np.testing.assert_array_equal(only_a_view, pixels(frames[0])[0][::-1])


def test_memory_of_dropped_results_is_reused(anywhere):
    with Stage(**anywhere) as stage:
        addresses = {out.planes[0].buffer_ptr for out in stage.map([noise(64, 32)] * 100)}
    assert len(addresses) <= 8


def test_size_and_format_change_midway(anywhere):
    kinds = itertools.product([(32, 16), (17, 45), (64, 2)], ["yuv420p", "nv12"])
    frames = [noise(*size, format) for size, format in kinds] * 2
    with Stage(**anywhere) as stage:
        for result, frame in zip(stage.map(frames), frames, strict=True):
            assert_moved(result, frame, upside_down)


def test_output_size_is_known_beforehand():
    with Stage("transpose=1,scale=-2:100") as stage:
        assert stage.output_size(400, 200) == (50, 100)


def test_map_is_lazy_and_bounded():
    taken = itertools.count()
    with Stage(in_flight=3) as stage:
        results = stage.map(noise(16, 16, seed=seed) for seed in taken)
        assert [next(results).pts for _ in range(5)] == [0, 1, 2, 3, 4]
    assert next(taken) == 7


def test_a_source_that_raises_loses_no_frame(anywhere):
    def source():
        yield from (noise(16, 16, seed=seed) for seed in range(3))
        raise KeyError("camera unplugged")

    seen = []
    with pytest.raises(KeyError, match="unplugged"), Stage(**anywhere) as stage:
        seen.extend(frame.pts for frame in stage.map(source()))
    assert seen == [0, 1, 2]


def slots_alive():
    gc.collect()
    return sum(type(thing) is Slot for thing in gc.get_objects())


def test_leaving_releases_inputs_and_device_memory_after_an_abandoned_map(on_device):
    before = slots_alive()  # which readers on a GPU keep for the next file
    arrays = [np.zeros((16, 16), np.uint8) for _ in range(9)]
    watched = [weakref.ref(array) for array in arrays]
    with Stage(**on_device) as stage:
        next(stage.map(arrays))
    del arrays
    assert slots_alive() == before
    assert not any(reference() is not None for reference in watched)
    with pytest.raises(vidkernel.Error, match="closed"):
        stage.process(noise(8, 8))


def test_futures_call_back(anywhere):
    frames, called = [noise(32, 16, seed=seed) for seed in range(20)], threading.Semaphore(0)
    with Stage(**anywhere) as stage:
        futures = [stage.submit(frame) for frame in frames]
        for future in futures:
            future.add_done_callback(lambda _: called.release())
    assert all(type(future) is Future and future.done() for future in futures)
    assert all(called.acquire(timeout=10) for _ in futures)
    for future, frame in zip(futures, frames, strict=True):
        assert_moved(future.result(), frame, upside_down)


def test_asyncio(anywhere):
    async def flip(stage, frame):
        return await asyncio.wrap_future(stage.submit(frame))

    with Stage(**anywhere) as stage:
        assert_moved(asyncio.run(flip(stage, frame := noise(32, 16))), frame, upside_down)


def test_separate_stages_on_separate_threads(on_device):
    def work(seed):
        frames = [noise(40 + seed, 30, seed=seed + n) for n in range(20)]
        with Stage(**on_device) as stage:
            for result, frame in zip(stage.map(frames), frames, strict=True):
                assert_moved(result, frame, upside_down)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))


@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        ((9, 14), "u1"),
        ((9, 14, 1), "u1"),
        ((9, 14, 3), "u1"),
        ((9, 14, 4), "u2"),
        ((9, 14, 3), "f4"),
    ],
)
def test_an_array_gives_an_array(anywhere, shape, kind):
    array = np.random.default_rng(0).uniform(0, 250, shape).astype(kind)
    with Stage("rotate=90", **anywhere) as stage:
        for given in (array, array[:, ::-1], np.asfortranarray(array)):
            result = stage.process(given)
            assert result.flags.c_contiguous
            np.testing.assert_array_equal(result, np.rot90(given, -1), strict=True)


@pytest.mark.parametrize("shapes", [[(9, 15), (5, 8, 2)], [(9, 15), (5, 8), (5, 8)]])
def test_planes_give_planes(anywhere, shapes):
    planes = [np.random.default_rng(0).integers(0, 256, shape, np.uint8) for shape in shapes]
    with Stage("hflip", **anywhere) as stage:
        for result, plane in zip(stage.process(planes), planes, strict=True):
            np.testing.assert_array_equal(result, plane[:, ::-1])


def test_arrays_can_name_their_format():
    with Stage("pad=2:1:color=red") as stage:
        result = stage.process(np.zeros((1, 1, 3), np.uint8), format="bgr24")
    assert result.tolist() == [[[0, 0, 0], [0, 0, 255]]]


@pytest.mark.parametrize(
    "frame",
    [
        None,
        "x",
        [],
        np.zeros(5, "u1"),
        np.zeros((4, 4), "i8"),
        np.zeros((4, 4, 7), "u1"),
        np.zeros((0, 4), "u1"),
    ],
)
def test_what_is_no_frame_is_refused(frame):
    with Stage() as stage, pytest.raises(vidkernel.Error):
        stage.process(frame)
