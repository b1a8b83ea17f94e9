"""What a verification finds."""

import math


class Judgement:
    """Keeps the first problem of each kind."""

    def __init__(self, min_psnr: float) -> None:
        self.min_psnr = min_psnr
        self.problems: dict[str, str] = {}
        self.notes: list[str] = []

    @property
    def is_exact(self) -> bool:
        return self.min_psnr == math.inf

    def wrong(self, kind: str, text: str) -> None:
        self.problems.setdefault(kind, text)

    def lost(self, text: str) -> None:
        """For what any copy for viewing may lose, and a master may not."""
        if self.is_exact:
            self.wrong(text, text)
        elif text not in self.notes:
            self.notes.append(text)
