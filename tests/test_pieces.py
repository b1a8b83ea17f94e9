"""Several segments at once, in one process."""

import pytest
from helpers import LOSSLESS, content, files_here, make_input

from vidkernel import transcode

pytestmark = pytest.mark.usefixtures("needs_ffmpeg")


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize("chain", ["vflip", "bwdif"])
def test_pieces_in_one_process_equal_a_whole_run(chain, resume):
    make_input(8)
    transcode("in.mp4", "plain.mkv", chain, pieces=1, **LOSSLESS)
    report = transcode("in.mp4", "out.mkv", chain, pieces=3, resume=resume, **LOSSLESS)
    assert (report.pieces, report.segments > 6) == (3, True)
    assert content("out.mkv") == content("plain.mkv")
    assert files_here() == ["in.mp4", "out.mkv", "plain.mkv"]


def test_pieces_are_chosen_where_they_pay(monkeypatch):
    monkeypatch.setattr("vidkernel.jobs.piece_count.core_count", lambda: 8)
    monkeypatch.setattr("vidkernel.jobs.piece_count._LEAST_BYTES", 0)
    make_input(8)
    assert transcode("in.mp4", "short.mp4", segment_seconds=1).pieces == 1
    monkeypatch.setattr("vidkernel.jobs.piece_count._LEAST_PIXELS", 0)
    assert transcode("in.mp4", "long.mp4", segment_seconds=1).pieces == 4
    assert transcode("in.mp4", "rate.mp4", segment_seconds=1, bitrate="1M").pieces == 1
    assert files_here() == ["in.mp4", "long.mp4", "rate.mp4", "short.mp4"]
