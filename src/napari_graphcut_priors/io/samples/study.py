"""A folder of generated retinal scans in two groups, for trying a whole study."""

from pathlib import Path

import pandas as pd

from ...image.geometry import Geometry
from .. import files
from ..synthetic_layers import layered_scan

_GEOMETRY = Geometry.of("YX", (3.5, 6.0), ("µm", "µm"))
_THINNING = {"control": 0.0, "thinned": 0.3}
_SCANS_PER_GROUP = 4


def write_study(folder: Path) -> list[Path]:
    """Write `scans/` and `groups.csv` into `folder`, and return the scans. Present files stay."""
    (scans := folder / "scans").mkdir(parents=True, exist_ok=True)
    groups = {
        scans / f"{group}-{number + 1}.tif": group
        for group in _THINNING
        for number in range(_SCANS_PER_GROUP)
    }
    for seed, (path, group) in enumerate(groups.items()):
        if not path.exists():
            scan, _ = layered_scan(thinning=_THINNING[group], seed=seed)
            files.write_image(path, scan, _GEOMETRY)
    if not (table := folder / "groups.csv").exists():
        rows = {"file": [path.name for path in groups], "group": list(groups.values())}
        files.write_table(table, pd.DataFrame(rows))
    return list(groups)
