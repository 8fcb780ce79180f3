"""Settings that are lengths, and so mean something only together with a pixel size."""

from ...image.geometry import Geometry
from ...methods.common.settings import Settings

LIMITS = ("min_thickness", "max_thickness")
"""Those that hold a length for each id."""


def in_same_pixels(settings: Settings, then: Geometry, now: Geometry) -> Settings:
    """After a change of the pixel size, with lengths that span as many pixels as before."""
    finest = min(now.spacing) / min(then.spacing)
    along = getattr(settings, "stacked_along", None)
    across = finest if along is None else now.spacing[along] / then.spacing[along]
    changes = {}
    if width := getattr(settings, "membrane_width", None):
        changes["membrane_width"] = width * finest
    for name in LIMITS:
        if limits := getattr(settings, name, None):
            changes[name] = {label: length * across for label, length in limits.items()}
    return settings.model_copy(update=changes) if changes else settings
