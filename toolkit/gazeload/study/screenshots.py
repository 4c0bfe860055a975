"""A task's screenshot, and where it was on the screen."""

import base64
import io
from dataclasses import dataclass

from PIL import Image

from gazeload.study.config import Setup
from gazeload.study.folder import Study
from gazeload_base.findings import notice
from gazeload_features.screen.boxes import likely_placement, picture_to_screen

# Left, top, right and bottom, in pixels of the screen.
Box = tuple[float, float, float, float]
_LONGEST_SIDE_PX = 1280


@dataclass(frozen=True)
class Screenshot:
    """A picture and its `edges` on the screen. The `image` may have fewer pixels than it had there."""

    edges: Box
    image: Image.Image

    @property
    def webp(self) -> str:
        """The image as WebP in base 64, for a page."""
        content = io.BytesIO()
        self.image.save(content, "WEBP")
        return base64.b64encode(content.getvalue()).decode()


def screenshot_of(study: Study, task: str) -> Screenshot | None:
    """Load the picture that tasks.csv names for a task, if it names one that can be read."""
    if study.folder is None or study.tasks is None or "image" not in study.tasks:
        return None
    names = study.tasks.loc[study.tasks["task"] == task, "image"].dropna()
    if names.empty:
        return None
    path = study.folder / names.iloc[0].replace("\\", "/")
    try:
        with Image.open(path) as original:
            size = original.size
            image = original.convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        notice(f"The screenshot of {task} is not drawn: {error}.")
        return None
    image.thumbnail((_LONGEST_SIDE_PX, _LONGEST_SIDE_PX))
    return Screenshot(_edges_on_screen(size, study.config.setup), image)


def _edges_on_screen(size: tuple[int, int], setup: Setup) -> Box:
    """Find where a picture of this size was shown. On an unknown screen, it is taken to fill it."""
    screen = setup.screen or size
    placement = setup.placement or likely_placement(size, screen) or "centre"
    (x_scale, y_scale), (left, top) = picture_to_screen(size, screen, placement)
    width, height = size
    return left, top, left + width * x_scale, top + height * y_scale
