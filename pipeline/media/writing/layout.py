"""What goes into an output."""

from typing import NamedTuple

from ...picture.description import Picture
from ...picture.orientation import Orientation
from ..reading.source import Source
from ..reading.user_data import UserData
from .containers import Container
from .encoding import Encoding
from .tracks import Route


class Layout(NamedTuple):
    """The video is encoded, or copied under a new display matrix."""

    source: Source
    container: Container
    video: Encoding | Orientation
    routes: tuple[Route, ...] = ()
    keyed_tags: tuple[str, ...] = ()  # those for which QuickTime has no box
    unwanted: frozenset[str] = frozenset()  # the kinds of track that the user asked to drop
    new_sound: Route | None = None

    @property
    def picture(self) -> Picture:
        """As the output stores it."""
        if isinstance(self.video, Encoding):
            return self.video.picture
        return self.source.properties.picture

    @property
    def user_data(self) -> UserData | None:
        """The source's own boxes, where the output takes them as they are."""
        can_take = self.container.is_quicktime and not self.container.is_streamed
        return self.source.recording.user_data if can_take else None

    def tags_for_the_muxer(self) -> dict[str, str]:
        """It would write those that come along in their boxes a second time, in other ones."""
        recording = self.source.recording
        if not self.user_data:
            return recording.tags
        stated = self.source.container.metadata
        return {key: value for key, value in recording.tags.items() if key not in stated}
