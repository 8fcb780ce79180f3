"""The table of objects, and their meshes."""

import numpy as np
import pytest
import trimesh
import zarr
from skimage.measure import regionprops

from napari_graphcut_priors import measure
from napari_graphcut_priors.image.geometry import Geometry
from napari_graphcut_priors.io.meshes import write_meshes


def ellipsoid(shape, radii, spacing):
    centred = (np.indices(shape).T - (np.array(shape) - 1) / 2) * spacing
    return (np.square(centred / radii).sum(axis=-1) < 1).T


@pytest.mark.parametrize("spacing", [(1, 1), (0.3, 1), (1, 1, 1), (5, 1, 1), (1e-3, 5e-4, 5e-4)])
def test_a_ball_has_its_known_measures_on_any_grid(spacing):
    radius, ndim = 30 * spacing[-1], len(spacing)
    shape = [int(2.3 * radius / step) for step in spacing]
    (row,) = measure.objects(ellipsoid(shape, radius, spacing), spacing=spacing).to_dict("records")
    border = ("perimeter", 2 * np.pi * radius) if ndim == 2 else ("surface", 4 * np.pi * radius**2)
    assert row[border[0]] == pytest.approx(border[1], rel=0.03)
    assert row["diameter"] == pytest.approx(2 * radius, rel=0.01)
    assert row["elongation"] == pytest.approx(1, abs=0.02)
    assert row["centroid y"] == pytest.approx((shape[-2] - 1) / 2 * spacing[-2])


def test_objects_that_span_blocks_agree_with_regionprops():
    rng = np.random.default_rng(0)
    labels = np.kron(rng.integers(0, 9, (8, 3, 60)), np.ones((5, 4, 10), int))
    image, spacing = rng.random((2, *labels.shape)), (3, 1, 2)
    huge = zarr.array(np.where(labels > 0, labels + 2**60, 0), chunks=(7, 12, 100))
    found = measure.objects(huge, image, spacing)
    regions = regionprops(labels, np.moveaxis(image, 0, -1), spacing=spacing)
    assert (found["id"] - 2**60).tolist() == list(range(1, 9))
    for columns, name in [
        ("size", "area"),
        (["centroid z", "centroid y", "centroid x"], "centroid"),
        (["mean 0", "mean 1"], "intensity_mean"),
    ]:
        assert np.allclose(found[columns], [region[name] for region in regions])
    ratios = [region.axis_major_length / region.axis_minor_length for region in regions]
    assert np.allclose(found["elongation"], ratios, rtol=0.01)
    turned = measure.objects(labels.T, spacing=spacing[::-1])
    assert np.allclose(found["surface"], turned["surface"], rtol=0.01)


def test_time_is_no_length_and_places_count_from_the_origin():
    labels = np.zeros((3, 8, 9), np.uint8)
    labels[0, 2:4, 2:4] = labels[2, 2:6, 2:4] = 5
    geometry = Geometry.of("TYX", (30, -0.002, 2), ("s", "µm", "nm"), (0, 1, 10))
    found = measure.objects(labels, labels * 2.0, geometry)
    assert found[["id", "t", "size", "mean"]].values.tolist() == [[5, 0, 16, 10], [5, 2, 32, 10]]
    assert found[["unit", "length unit"]].values.tolist() == [["nm²", "nm"]] * 2
    assert found[["centroid y", "centroid x"]].values.tolist() == [[995, 15], [993, 15]]


def test_blank_labels_and_a_wrong_image():
    blank = np.zeros((4, 5, 6), np.uint8)
    assert list(measure.objects(blank, blank)) == list(measure.objects(blank + 1, blank))
    with pytest.raises(ValueError, match="image has shape"):
        measure.objects(blank, blank[0])


@pytest.mark.parametrize("suffix", ["glb", "obj", "ply", "stl"])
def test_a_mesh_is_closed_and_in_its_place(tmp_path, suffix):
    labels = np.zeros((70, 40, 150), np.uint16)
    labels[40:, :, 110:] = 7 * ellipsoid((30, 40, 40), (14, 18, 18), 1)  # across blocks
    labels[0, 0, :9] = 8  # a voxel thin, on the frame
    found = measure.meshes(labels)
    assert all(trimesh.Trimesh(*mesh, process=False).is_volume for mesh in found.values())
    assert list(found) == [7, 8]
    geometry = Geometry.of("ZYX", (0.04, -4, 4), ("µm", "nm", "nm"), (1, 0, 0))
    write_meshes(path := tmp_path / f"a.{suffix}", {"7": found[7]}, geometry)
    read = trimesh.load(path, force="mesh")
    assert read.volume == pytest.approx((labels == 7).sum() * 640, rel=0.03)
    assert read.center_mass == pytest.approx((129.5 * 4, -19.5 * 4, 1000 + 54.5 * 40), abs=0.5)
