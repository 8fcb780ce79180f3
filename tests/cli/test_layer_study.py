import numpy as np
import pandas as pd
import pytest
import tifffile
from layered import ring

from napari_graphcut_priors.cli import main
from napari_graphcut_priors.io.synthetic_layers import layered_scan
from napari_graphcut_priors.methods.layers.learnt.model import LayersModel


def run(*words):
    return main([*map(str, words)])


def test_a_folder_goes_from_a_model_to_a_comparison(tmp_path, scan_model, capsys):
    (scans := tmp_path / "scans").mkdir()
    truths = []
    for seed in range(5):
        image, truth = layered_scan((160, 240), seed=seed)
        tifffile.imwrite(scans / f"{seed}.tif", image if seed < 4 else ~image)
        truths.append(4 * (truth == 5).sum() / 240)
    (groups := tmp_path / "groups.csv").write_text("File;Group\n0.tif;a\n1;a\n2;b\n3;b\n4;b\n")
    scan_model.save(model := tmp_path / "model.npz")
    words = "batch", "layers", scans, "--model", model, "-o", (out := tmp_path / "out")
    assert run(*words, "--spacing", 4, 10, "--unit", "um", "--groups", groups, "--zones", 300) == 0
    assert "4.tif is unlike" in capsys.readouterr().err
    rows = pd.read_csv(out / "layers.csv").query("zone == 'all'")
    assert rows.groupby("file")["flagged"].all().tolist() == [False] * 4 + [True]
    assert rows.query("layer == 5")["thickness"][:4].tolist() == pytest.approx(truths[:4], rel=0.06)
    assert set(rows.query("layer == 2")["name"]) == {"Fibres"}
    assert set(pd.read_csv(out / "means.csv")["images"]) == {2}
    assert {"tests.csv", "groups.png"} <= {path.name for path in out.iterdir()}
    groups.write_text("file,group\n0,a\n")
    with pytest.raises(SystemExit):
        run(*words, "--groups", groups)
    assert "no group for 1" in capsys.readouterr().err


def test_a_model_is_learnt_from_files(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_graphcut_priors.methods.layers.learnt.api._STEPS", 2)
    for name, array in zip("ab", layered_scan((80, 90)), strict=True):
        tifffile.imwrite(tmp_path / f"{name}.tif", array)
    files = tmp_path / "a.tif", "--labels", tmp_path / "b.tif", "-o", tmp_path / "model"
    assert run("learn-layers", *files, "--names", *"ABCDEFG") == 0
    assert LayersModel.load(tmp_path / "model").names[7] == "G"


def test_fibres_and_named_layers_are_measured(tmp_path):
    paths, out = [tmp_path / f"{n}.tif" for n in range(2)], tmp_path / "rows.csv"
    for path, inner in zip(paths, (30, 40), strict=True):
        tifffile.imwrite(path, ring(inner, 50).astype(np.uint8))
    figure = "--groups", "a", "b", "--figure", tmp_path / "g.pdf"
    assert run("measure", "fibres", *paths, "--inner", 3, "--sheath", 2, "-o", out, *figure) == 0
    assert pd.read_csv(out)["g_ratio"].tolist() == pytest.approx([0.6, 0.8], abs=0.005)
    assert (tmp_path / "g.pdf").read_bytes().startswith(b"%PDF")
    tifffile.imwrite(paths[0], (truth := layered_scan((5, 100, 80), wave=0)[1]))
    above = "--above", tmp_path / "map.png", "--names", "5=Outer"
    assert run("measure", "layers", paths[0], "--layers", 5, "-o", out, *above) == 0
    assert pd.read_csv(out)[["name", "volume"]].values.tolist() == [["Outer", (truth == 5).sum()]]
    assert (tmp_path / "map.png").exists()
