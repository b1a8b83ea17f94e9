"""What a finished job leaves is freed, without a full collection after every short file."""

import gc
import weakref
from types import SimpleNamespace

from vidkernel.engine import garbage


class Cycle:
    def __init__(self):
        self.itself = self


def test_young_garbage_goes_at_once_and_old_garbage_within_seconds(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 100)
    monkeypatch.setattr(garbage, "time", clock)
    monkeypatch.setattr(garbage, "_next_full_collection", 0)
    held = Cycle()
    garbage.free_finished_jobs()  # which it outlives, and so grows old
    old, young = weakref.ref(held), weakref.ref(Cycle())
    gc.disable()
    try:
        del held
        garbage.free_finished_jobs()
        assert young() is None
        assert old() is not None
        clock.monotonic = lambda: 103
        garbage.free_finished_jobs()
        assert old() is None
    finally:
        gc.enable()
