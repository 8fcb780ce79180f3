"""Files as layers. A viewer needs no window for that."""

from pathlib import Path

import h5py
import npe2
import numpy as np
import zarr
from drawings import round_cells, round_cells_labels
from napari.components import ViewerModel

from napari_graphcut_priors.image.geometry import Geometry
from napari_graphcut_priors.io import files
from napari_graphcut_priors.widgets import image_reader


def opened(path):
    npe2.PluginManager.instance().discover()
    return ViewerModel().open(path, plugin="napari-graphcut-priors")


def test_each_array_of_a_container_is_a_layer(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, data in [("raw", round_cells(5)), ("labels/ids", round_cells_labels(5))]:
            attributes = {"resolution": [0.04, 4, 4], "units": ["um", "nm", "nm"]}
            file.create_dataset(name, data=data).attrs.update(attributes)
    found = [(x.name, type(x).__name__, *x.scale) for x in opened(tmp_path / "a.h5")]
    assert found == [("a labels ids", "Labels", 40, 4, 4), ("a raw", "Image", 40, 4, 4)]


def test_a_large_pyramid_keeps_its_levels_and_its_place(tmp_path, monkeypatch):
    monkeypatch.setattr(image_reader, "_LARGEST_PLANE", 50)
    geometry = Geometry.of("YX", (2, 2), ("um", "um"), (10, 20))
    files.write_image(path := Path(tmp_path, "a.zarr"), round_cells(), geometry)
    group = zarr.open_group(path)
    group.create_array("1", data=round_cells()[::2, ::2])
    ome = group.attrs["ome"]
    ome["multiscales"][0]["datasets"].append({"path": "1"})
    group.attrs["ome"] = ome
    (layer,) = opened(path)
    assert (layer.name, layer.multiscale, *layer.translate) == ("a", True, 10, 20)
    assert np.array_equal(layer.data[1], round_cells()[::2, ::2])
