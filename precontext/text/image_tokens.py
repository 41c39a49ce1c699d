"""What an image in a message costs."""

import base64
import io
import math
from collections.abc import Mapping
from typing import Any

from precontext.schemas.profiles import ImageRule

_TILE_PIXELS = 512
_LONG_SIDE_PIXELS, _SHORT_SIDE_PIXELS = 2_048, 768


def count_image(image: Any, rule: ImageRule) -> int:
    """`image` is a part's `image_url`. One whose size can't be read counts as the largest."""
    image = image if isinstance(image, Mapping) else {"url": image}
    url, detail = str(image.get("url")), image.get("detail")
    if rule.tile_tokens:
        return rule.base_tokens + (0 if detail == "low" else rule.tile_tokens * _tiles(url))
    patches = rule.max_patches
    if detail not in ("low", "high"):
        patches = rule.max_patches_by_default or patches
    if size := _size_of(url):
        patches = min(patches, math.prod(math.ceil(side / rule.patch_pixels) for side in size))
    return rule.base_tokens + math.ceil(patches * rule.patch_tokens)


def _tiles(url: str) -> int:
    short, long = sorted(_size_of(url) or (_SHORT_SIDE_PIXELS, _LONG_SIDE_PIXELS))
    scale = min(1, _LONG_SIDE_PIXELS / long, _SHORT_SIDE_PIXELS / short)
    return math.prod(math.ceil(round(side * scale, 6) / _TILE_PIXELS) for side in (short, long))


def _size_of(url: str) -> tuple[int, int] | None:
    """Only of a data URL: counting never fetches anything."""
    if not url.startswith("data:"):
        return None
    from PIL import Image

    try:
        data = io.BytesIO(base64.b64decode(url.partition(",")[2]))
        with Image.open(data, formats=["PNG", "JPEG", "GIF", "WEBP"]) as image:
            return image.size
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
