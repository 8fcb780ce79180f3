"""Axes, units, places and channels, from the layers to the export, in a real window."""

import nibabel
import numpy as np
import pandas as pd
import pytest
import tifffile
from drawings import ROUND_CENTRES, round_cells, round_cells_labels

from napari_graphcut_priors.image.geometry import Geometry
from napari_graphcut_priors.io import files, formats

PANEL, READER = "Objects", "napari-graphcut-priors"
LEFT, RIGHT = ROUND_CENTRES


@pytest.fixture
def export(window, tmp_path, monkeypatch):
    def run(name="out.ome.tif"):
        path = tmp_path / name
        answer = str(path), ""
        monkeypatch.setattr("qtpy.QtWidgets.QFileDialog.getSaveFileName", lambda *_, **__: answer)
        window.click("Export…")
        assert path.exists(), window.panel.status.text()
        return path, pd.read_csv(tmp_path / "out.objects.csv")

    return run


def annotate(window, leading, **placed):
    """The panel, on labels that were opened with no scale."""
    window.viewer.add_image(round_cells(*leading), **placed)
    window.viewer.add_labels(round_cells_labels(*leading))
    window.open(PANEL)


def type_size(window, unit="µm", **sizes):
    size = window.panel.inputs.pixel_size
    size.unit.setCurrentText(unit)
    for axis, text in sizes.items():
        size.fields[axis].setText(text)
    size.fields["X"].editingFinished.emit()
    window.settle()


def test_units_may_differ_by_axis(window, export):
    annotate(window, [6], scale=(0.05, 4, 4), units=("um", "nm", "nm"))
    assert window.panel.inputs.text() == "50 × 4 × 4 nm, along z"
    path, table = export()
    assert (table["size"] / table["pixels"]).tolist() == pytest.approx([800, 800])
    assert (table["unit"][0], files.open_labels(path).spacing) == ("nm³", (50, 4, 4))
    assert export("out.glb")[0].stat().st_size > 1000


def test_a_time_series_is_exported_as_one(window, export):
    annotate(window, [6], scale=(30, 0.1, 0.1), units=("s", "um", "um"))
    path, table = export()
    assert files.open_labels(path).geometry == Geometry.of("TYX", (30, 0.1, 0.1), ("s", "um", "um"))
    assert table["t"].tolist() == [*range(6)] * 2
    assert np.allclose(table["size"], 0.01 * table["pixels"])


@pytest.mark.parametrize("leading", [(1, 1, 6), (6, 2)], ids=["TCZYX", "ZCYX"])
def test_a_cell_is_followed_along_z_and_exported(window, export, leading):
    window.viewer.add_image(round_cells(*leading))
    window.open(PANEL)
    at = window.viewer.dims.current_step[:-2]
    window.paint((*at, *LEFT))
    window.click("Follow")
    window.settle()
    z = leading.index(6)
    assert window.labels[*at[:z], :, *at[z + 1 :], *LEFT].tolist() == [1] * 6
    assert window.labels[..., *LEFT].sum() == 6
    with tifffile.TiffFile(export()[0]) as file:
        assert file.series[0].axes == ("ZCYX" if z == 0 else "ZYX")
        assert np.array_equal(file.asarray(), window.labels.squeeze())


def test_the_followed_axis_can_be_chosen(window):
    window.viewer.add_image(round_cells(3, 7))
    panel = window.open(PANEL)
    assert panel.workspace.document.image.followed_axis((0, 0, None, None)) == 1
    panel.inputs.followed.setCurrentIndex(0)
    panel.inputs.followed.activated.emit(0)
    image = panel.workspace.document.image
    assert (image.followed_axis((0, 0, None, None)), image.geometry.axes) == (0, "ZTYX")


def test_a_file_opened_by_napari_itself_keeps_its_pixel_size(window, export, tmp_path):
    metadata = {"axes": "ZYX", "unit": "micron", "spacing": 2}
    stack = tmp_path / "stack.tif"
    tifffile.imwrite(stack, round_cells(5), imagej=True, resolution=(4, 4), metadata=metadata)
    window.viewer.open(stack, plugin="napari")
    window.open(PANEL)
    window.paint((2, *LEFT))
    assert files.open_labels(export()[0]).spacing == (2, 0.25, 0.25)


def test_the_reader_keeps_a_place_that_napari_cannot_draw(window, export, tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "LAZY_FROM", 0)
    affine = np.array([[0, 0, 3.0, 10], [-0.5, 0, 0, 20], [0, 0.5, 0, 30], [0, 0, 0, 1]])
    scan = nibabel.Nifti1Image(round_cells(5).T, affine)
    scan.header.set_xyzt_units("mm")
    nibabel.save(scan, tmp_path / "scan.nii")
    (layer,) = window.viewer.open(tmp_path / "scan.nii", plugin=READER)
    assert (layer.scale.tolist(), str(layer.units[0])) == ([3, 0.5, 0.5], "millimeter")
    window.open(PANEL)
    window.paint((2, *LEFT))
    written = nibabel.load(export("out.nii.gz")[0])
    assert np.allclose(written.affine, affine)
    assert written.dataobj[LEFT[1], LEFT[0], 2] == 1


def test_a_typed_size_neither_flips_the_picture_nor_changes_a_set_width(window):
    image = window.viewer.add_image(round_cells(), scale=(-1, 1))
    width = window.open(PANEL).form.controls["membrane_width"]
    width.value = 4
    window.settle()
    type_size(window, "nm", X="4.6")
    assert width.value == pytest.approx(4 * 4.6)
    assert (image.scale.tolist(), str(image.units[0])) == ([-4.6, 4.6], "nanometer")
    window.paint(LEFT)
    assert window.labels[LEFT] == 1


def test_two_stains_that_each_show_half_of_a_wall_are_used_and_saved(window, tmp_path):
    walls, upper = 255 - round_cells(), np.indices((64, 96))[0] < LEFT[0]
    dim = np.random.default_rng(1).normal(65, 5, walls.shape)
    stains = np.uint16([np.where(upper, walls, dim), 40 * np.where(upper, dim, walls)])
    tifffile.imwrite(tmp_path / "a.ome.tif", stains, metadata={"axes": "CYX"})
    window.viewer.open(tmp_path / "a.ome.tif", plugin=READER)
    panel = window.open(PANEL)
    panel.form.controls["boundary"].value = "bright"
    from driver import Qt, wait

    panel.inputs.channels.item(0).setCheckState(Qt.CheckState.Checked)
    window.paint(LEFT)
    assert "2 of 2 channels" in panel.inputs.text()
    found, cell = window.labels > 0, round_cells_labels() == 1
    assert (found & cell).sum() / (found | cell).sum() > 0.8

    type_size(window, Y="2", X="5")
    panel.workspace.save_controller.save(saved := tmp_path / "work.graphcut")
    window.until((saved / "annotation.json").exists)
    window.viewer.layers.clear()
    window.settle()
    panel.files.open(saved)
    window.settle()
    wait(5)
    assert np.array_equal(window.labels > 0, found)
    assert panel.inputs.text() == "2 × 5 µm, 2 of 2 channels"
    assert [layer.scale.tolist() for layer in window.viewer.layers] == [[1, 1]] * 4

    window.viewer.layers.remove("a channel 1")
    window.settle()
    assert not panel.workspace.document.image.colour


def test_an_image_of_ids_is_offered_as_labels(window):
    window.viewer.add_image(round_cells_labels(), name="ids")
    window.viewer.add_image(round_cells(), name="EM")
    panel = window.open(PANEL)
    assert panel.image_picker.current_choice == "EM"
    panel.labels_picker.value = window.viewer.layers["ids"]
    window.settle()
    assert np.array_equal(window.labels, round_cells_labels())
    assert panel.workspace.labels is window.viewer.layers["ids"]
