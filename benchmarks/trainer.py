"""The package's U-Net against the same network in PyTorch: agreement, and time per step."""

import time

import numpy as np
import torch
from torch.nn import functional

from napari_graphcut_priors.models.network import UNet
from napari_graphcut_priors.models.trainer import Trainer


def in_torch(parameters, maps):
    def layer(maps, weights, bias):
        taps = weights.reshape(3, 3, -1, len(bias)).permute(3, 2, 0, 1)
        return functional.conv2d(maps, taps, bias, padding=1).relu()

    def level(maps, own):
        maps = layer(layer(maps, *own[:2]), *own[2:4])
        if len(own) > 6:
            coarse = level(functional.max_pool2d(maps, 2), own[4:-2])
            maps = maps + functional.interpolate(coarse, scale_factor=2)
        return layer(maps, *own[-2:])

    *body, head, bias = parameters
    return functional.conv2d(level(maps, body), head.T[..., None, None], bias)


def milliseconds(step):
    step()
    start = time.process_time()
    for _ in range(10):
        step()
    return round(100 * (time.process_time() - start))


def main():
    torch.set_num_threads(1)
    network = UNet.random(4, (16, 32, 48, 64, 64), 9)
    crops = np.random.default_rng(0).normal(size=(16, 4, 64, 64)).astype(np.float32)
    parameters = [torch.tensor(array, requires_grad=True) for array in network.parameters]
    batch = torch.tensor(crops).contiguous(memory_format=torch.channels_last)
    optimizer, trainer = torch.optim.Adam(parameters, 1e-6), Trainer(network)

    outputs, backward = network.forward(crops)
    backward(2 * outputs, ours := [np.zeros_like(array) for array in network.parameters])
    in_torch(parameters, batch).square().sum().backward()
    theirs = [parameter.grad.numpy() for parameter in parameters]
    worst = max(abs(a - b).max() / abs(b).max() for a, b in zip(ours, theirs, strict=True))
    print(f"gradients differ by at most {worst:.0e} of their size")

    def torch_step():
        optimizer.zero_grad()
        in_torch(parameters, batch).square().sum().backward()
        optimizer.step()

    batches = [(crop[None], lambda outputs: (0.0, 2 * outputs)) for crop in crops]
    print("numba", milliseconds(lambda: trainer.step(batches, 1e-6)), "ms a step")
    print("torch", milliseconds(torch_step), "ms a step")


if __name__ == "__main__":
    main()
