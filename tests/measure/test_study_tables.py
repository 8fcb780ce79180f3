import numpy as np
import pandas as pd
import pytest
from layered import band, ring

from napari_graphcut_priors import measure
from napari_graphcut_priors.image.geometry import Geometry


def pitted(shape=(40, 60, 80), centre=(15, 50)):
    """Layer 2 is 10 rows thick, but 4 within 12 columns of `centre`; layer 3 is 5."""
    z, row, x = np.indices(shape)
    half = np.where(np.hypot(z - centre[0], x - centre[1]) < 12, 2, 5)
    return 1 + (row >= 20 - half) + (row >= 20 + half) + (row >= 25 + half)


@pytest.mark.parametrize("degrees", [0, 20, 90])
def test_a_row_per_named_layer_with_its_thickness_at_right_angles(degrees):
    found = measure.layers(band(degrees, 30, (2, 1)), (2, 1), names={2: "Wall"}, unit="um")
    assert found[["layer", "name", "zone", "unit"]].values.tolist() == [[2, "Wall", "all", "µm"]]
    assert found["thickness"].item() == pytest.approx(30, abs=0.3)


def test_rings_units_and_a_vanished_layer():
    geometry = Geometry.by_letter({"Y": (500, "nm"), "X": (500, "nm")})
    found = measure.layers(ring(30, 50), geometry, unit="µm").set_index("layer")
    assert found.loc[2, "thickness"] == pytest.approx(10, abs=0.1)
    assert found.loc[3, "area"] == pytest.approx(np.pi * 15**2, rel=0.01)
    gone = measure.layers(band(0, 30, ids=(1, 2, 4)), names={3: "Gone"})
    assert gone["thickness"].tolist() == [30, 0]
    with pytest.raises(ValueError, match="no pixel size"):
        measure.layers(ring(30, 50), unit="mm")


@pytest.mark.parametrize("centre", ["pit", (15, 50), (15, 3, 50)])
def test_zones_around_a_point_or_the_pit(centre):
    found = measure.layers(pitted(), (2, 3, 2), zones=(16, 30, 60), centre=centre)
    found = found[found["layer"] == 2].set_index("zone")
    assert found.loc[["0–16", "30–60"], "thickness"].tolist() == pytest.approx([12, 30], abs=0.1)
    assert found.loc["0–16", "volume"] == pytest.approx(12 * np.pi * 16**2, rel=0.06)
    assert found.loc["30–60", "covered"] < 0.9 < found.loc["0–16", "covered"]


def test_a_map_from_above_can_be_saved(tmp_path):
    above = measure.thickness_from_above(pitted(), 2, (2, 3, 2))
    assert above.shape == (40, 80)
    assert [above[15, 50], above[35, 5]] == pytest.approx([12, 30])
    measure.plot_from_above(pitted(), 2, (2, 3, 2), unit="µm").savefig(tmp_path / "map.svg")
    assert "<image" in (tmp_path / "map.svg").read_text()


def test_touching_sheaths_are_parted_by_their_own_thicknesses():
    y, x = np.indices((120, 170))
    thick, thin, cut = np.hypot(y - 60, x - 50), np.hypot(y - 60, x - 105), np.hypot(y, x - 160)
    labels = np.select(
        [(thick < 24) | (thin < 12) | (cut < 5), (thick < 40) | (thin < 15) | (cut < 9)], [7, 4]
    )
    found = measure.fibres(labels, 7, 4, (0.5, 0.5))
    assert found["at_edge"].tolist() == [True, False, False]
    assert found["g_ratio"][1:].tolist() == pytest.approx([0.6, 0.8], abs=0.012)
    assert found["thickness"][1:].tolist() == pytest.approx([8, 1.5], abs=0.1)
    assert found["outer_diameter"][1:].tolist() == pytest.approx([40, 15], abs=0.2)
    with pytest.raises(ValueError, match="no id 3"):
        measure.fibres(labels, 3, 4)


def test_groups_leave_out_flagged_images_and_are_plotted_by_name(tmp_path):
    rows = pd.concat(
        measure.layers(band(0, width), names={2: "$a^$"}).assign(
            file=width, group=group, flagged=width == 90
        )
        for group, widths in {"normal": (30, 32, 90), "thin": (10, 14)}.items()
        for width in widths
    )
    assert measure.group_means(rows)[["images", "mean"]].values.tolist() == [[2, 31], [2, 12]]
    assert measure.t_tests(rows)["difference"].item() == -19
    figure = measure.plot_groups(rows)
    figure.savefig(tmp_path / "groups.png")
    assert [bars[0].get_ydata()[0] for bars in figure.axes[0].containers] == [31, 12]
    assert figure.axes[0].get_ylabel() == "Thickness (pixel)"
