"""Fit the network of `models/unet.py`. It needs the extra "fitting".

    python training/fit_unet.py lines
    python training/fit_unet.py edges --images 2000 --steps 6000

It sees generated images only.
Run `fit_merging.py` afterwards, since the borders are judged by this network's map.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import robot
import torch
from fitting import WEIGHTS
from fitting_images import SOURCES, drawn_from, medulla, varied
from scipy import ndimage as ndi
from torch import nn

from napari_graphcut_priors.cues.membranes import darkness, estimate
from napari_graphcut_priors.image.filters import resize
from napari_graphcut_priors.image.picture import Picture

CHANNELS = (8, 20, 32, 48)
BATCH, SIDE = 16, 80


class Level(nn.Module):
    def __init__(self, inputs, channels, outputs):
        super().__init__()
        own, *rest = channels
        self.first, self.second = block(inputs, own), block(own, own)
        self.coarser = Level(own, rest, own) if rest else None
        self.last = block(own, outputs)

    def forward(self, maps):
        maps = self.second(self.first(maps))
        if self.coarser:
            coarse = self.coarser(nn.functional.max_pool2d(maps, 2))
            maps = maps + nn.functional.interpolate(coarse, scale_factor=2)
        return self.last(maps)


def block(inputs, outputs):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()
    )


def example(job):
    """On the working grid: the darkness, the true divides, and how much each pixel counts."""
    seed, sources = job
    rng = np.random.default_rng([7, seed])
    while True:
        image, truth, boundary = drawn_from(sources, rng)
        if image.ndim == 3:
            continue
        image, truth = varied(image, truth, rng)
        picture, mark = Picture(image, boundary, (1, 1)), rng.choice(np.argwhere(truth))[None]
        if look := estimate(picture, mark):
            break
    look = replace(look, width=max(look.width * np.exp(rng.normal(0, 0.17)), 1.8))
    dark = darkness(picture, picture.read(picture.box, look.levels, mark), look)
    filled, side = robot.nearest_label(truth), max(2, round(0.7 * look.width))
    ends = [f(filled, side) for f in (ndi.maximum_filter, ndi.minimum_filter)]
    line = resize((ends[0] != ends[1]) | (truth == 0), dark.shape, 0.15 * look.width)
    # Deep in an unlabelled area, such as glia, the truth says little.
    vague = resize(ndi.distance_transform_edt(truth == 0) > look.width, dark.shape)
    maps = np.stack([dark, line, 1 - 0.8 * vague]).astype(np.float16)
    return np.pad(maps, [(0, 0), *((0, max(SIDE - n, 0)) for n in dark.shape)])


def batch(examples, rng):
    crops = []
    for number in rng.integers(len(examples), size=BATCH):
        y, x = rng.integers(np.subtract(examples[number].shape[1:], SIDE - 1))
        crop = examples[number][:, y : y + SIDE, x : x + SIDE].astype(np.float32)
        crop = np.rot90(crop[..., :: rng.choice([1, -1])], rng.integers(4), (1, 2))
        shading = resize(rng.normal(0, rng.uniform(0, 0.12), (3, 3)), (SIDE, SIDE))
        crop[0] = crop[0] * np.exp(rng.normal(0, 0.15)) + shading
        crops.append(crop)
    return torch.from_numpy(np.stack(crops)).split(1, dim=1)


def fitted(examples, steps):
    torch.manual_seed(0)
    rng, width = np.random.default_rng(0), CHANNELS[0]
    net = nn.Sequential(Level(1, CHANNELS, width), nn.Conv2d(width, 1, 1))
    net.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(net.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.012, steps, pct_start=0.1)
    losses = []
    for step in range(1, steps + 1):
        dark, line, weight = batch(examples, rng)
        with torch.autocast("cpu", torch.bfloat16):
            odds = net(dark.contiguous(memory_format=torch.channels_last))
        loss = nn.functional.binary_cross_entropy_with_logits(odds.float(), line, weight)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if step % 1000 == 0:
            print(f"step {step}: loss {np.mean(losses[-1000:]):.4f}", flush=True)
    return net.eval()


def arrays_of(net):
    for module in net[0].modules():
        if isinstance(module, nn.Sequential):
            layer = nn.utils.fuse_conv_bn_eval(*module[:2])
            yield from (layer.weight.flatten(2), layer.bias)
    yield from (net[1].weight.flatten(), net[1].bias)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=3000)
    parser.add_argument("--steps", type=int, default=10000)
    parser.add_argument("kind", choices=["lines", "edges"])
    args = parser.parse_args()
    sources = {s: share for s, share in SOURCES[args.kind].items() if s is not medulla}
    with ProcessPoolExecutor() as pool:
        examples = list(pool.map(example, [(n, sources) for n in range(args.images)], chunksize=20))
    arrays = [
        a.detach().numpy().astype(np.float16) for a in arrays_of(fitted(examples, args.steps))
    ]
    np.savez(WEIGHTS / f"unet_{args.kind}.npz", *arrays)


if __name__ == "__main__":
    main()
