"""What a job is asked to do, and whom it tells."""

import threading
from typing import NamedTuple

from ..findings import Findings
from .report import Progress
from .settings import Settings


class Job(NamedTuple):
    input: str
    output: str
    settings: Settings
    findings: Findings
    progress: Progress | None = None
    cancel: threading.Event | None = None
