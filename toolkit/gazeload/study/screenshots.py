"""A task's screenshot, and where it was on the screen."""

import base64
import io
from dataclasses import dataclass

from PIL import Image

from gazeload.study.folder import Study
from gazeload_base.findings import notice
from gazeload_features.screen.boxes import likely_placement, shown_at

Box = tuple[float, float, float, float]
_WIDEST_PICTURE = 1280


@dataclass(frozen=True)
class Screenshot:
    """`edges` are its left, top, right and bottom on the screen. `image` may have fewer pixels than that."""

    edges: Box
    image: Image.Image

    @property
    def webp(self) -> str:
        """Its content in base 64, for a page."""
        self.image.save(content := io.BytesIO(), "WEBP")
        return base64.b64encode(content.getvalue()).decode()


def screenshot_of(study: Study, task: str) -> Screenshot | None:
    if study.folder is None or study.tasks is None or "image" not in study.tasks:
        return None
    for name in study.tasks.loc[study.tasks["task"] == task, "image"].dropna():
        try:
            with Image.open(study.folder / name.replace("\\", "/")) as image:
                size, small = image.size, image.convert("RGB")
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            notice(f"The screenshot of {task} is not drawn: {error}.")
            return None
        small.thumbnail((_WIDEST_PICTURE, _WIDEST_PICTURE))
        setup, screen = study.config.setup, study.config.setup.screen or size
        factors, (left, top) = shown_at(
            size, screen, setup.placement or likely_placement(size, screen) or "centre"
        )
        return Screenshot((left, top, left + size[0] * factors[0], top + size[1] * factors[1]), small)
    return None
