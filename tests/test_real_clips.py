"""Other people's files, where a folder of them lies beside the checkout."""

import csv

import pytest
from helpers import SHARED, decoded

import vidkernel
from vidkernel.testing import verify

INDEX = SHARED / "clips" / "index.tsv"
CLIPS = (
    list(csv.DictReader(INDEX.read_text().splitlines(), delimiter="\t")) if INDEX.exists() else []
)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize("clip", CLIPS, ids=lambda clip: clip["file"])
def test_default_options_lose_no_frame(clip, suffix):
    source, output = INDEX.with_name(clip["file"]), f"out.{suffix}"
    report = vidkernel.transcode(source, output)
    assert len(decoded(output)) == report.frames == int(clip["frames"])
    assert report.damage == ()
    dropped_tracks = any(loss.startswith("track") and "dropped" in loss for loss in report.losses)
    assert verify(source, output, tracks=not dropped_tracks).problems == ()
