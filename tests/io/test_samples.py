import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import imageio.v3 as iio
import npe2
import numpy as np
import pytest

from napari_graphcut_priors.io.samples import downloads


def open_sample(key):
    manifest = npe2.PluginManifest.from_distribution("napari-graphcut-priors")
    (sample,) = [sample for sample in manifest.contributions.sample_data if sample.key == key]
    (command,) = [c for c in manifest.contributions.commands if c.id == sample.command]
    return npe2.manifest.utils.import_python_name(command.python_name)()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Small stand-ins for the real registry's files, on a loopback server."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        lines = []
        for number, line in enumerate(downloads.REGISTRY.read_text().splitlines()):
            name = line.split()[0]
            path = tmp_path / name.replace("/", "-")
            iio.imwrite(path, np.full((8, 9), number, np.uint8))
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
            lines.append(
                f"{name} sha256:{digest} http://127.0.0.1:{server.server_port}/{path.name}"
            )
        (tmp_path / "registry").write_text("\n".join(lines))
        monkeypatch.setattr(downloads, "REGISTRY", tmp_path / "registry")
        monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield tmp_path
        server.shutdown()


def test_real_samples_download_in_order_with_their_credit(served):
    (image, options, _), (classes, _, kind) = open_sample("nerve_cord")
    assert image[:, 0, 0].tolist() == list(range(20, 40))
    assert (classes.shape, kind) == (image.shape, "labels")
    assert "Gerhard" in options["metadata"]["credit"]
    assert open_sample("spinal_cord")[0][0].shape == (8, 9)


def test_a_damaged_download_is_refused(served):
    next(served.glob("axons-*")).write_bytes(b"damaged")
    with pytest.raises(ValueError, match="hash"):
        open_sample("spinal_cord")


@pytest.mark.parametrize("key", ["generated_em", "generated_mitochondria", "generated_slice"])
def test_generated_samples_have_a_pixel_size(key):
    ((image, options, _),) = open_sample(key)
    assert image.shape[-2:] == (512, 512)
    assert len(options["scale"]) == len(options["units"]) == image.ndim
