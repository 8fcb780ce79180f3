"""The long training run that the shipped U-Nets share."""

import argparse
from pathlib import Path

import numpy as np

from napari_graphcut_priors import models
from napari_graphcut_priors.models.network import UNet
from napari_graphcut_priors.models.trainer import Trainer, rates

WEIGHTS = Path(models.__file__).with_name("weights")
RATE, DECAY, CROPS = 0.012, 0.03, 16


def arguments(description, images, steps):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--images", type=int, default=images)
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--out", type=Path, default=WEIGHTS, help="the folder to write to")
    parser.add_argument("--start", type=Path, help="go on from these weights, at a lower rate")
    return parser.parse_args()


def descend(name, network, crop, args):
    """`crop(rng)` gives one training crop. The file is rewritten as the run goes on."""
    if args.start:
        network = UNet.of(list(np.load(args.start).values()))
    trainer, rng, losses = Trainer(network, DECAY), np.random.default_rng(args.steps), []
    for step, rate in enumerate(rates(RATE / 2 if args.start else RATE, args.steps), 1):
        losses.append(trainer.step((crop(rng) for _ in range(CROPS)), rate))
        if step % 500 == 0 or step == args.steps:
            print(f"step {step}: loss {np.mean(losses[-500:]):.4f}", flush=True)
            np.savez(args.out / f"unet_{name}.npz", *trainer.network.halved())
