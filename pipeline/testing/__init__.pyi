from .assertions import assert_frames_match as assert_frames_match
from .checks import Verdict as Verdict
from .checks import frame_hash as frame_hash
from .checks import read_frames as read_frames
from .checks import verify as verify
from .clips import make_clip as make_clip
from .clips import make_frames as make_frames
