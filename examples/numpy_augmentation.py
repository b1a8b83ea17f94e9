"""Augments a training image with flips and turns. No PyAV object is involved."""

import numpy as np

import vidkernel

image = np.random.default_rng(0).integers(0, 256, (256, 320, 3), np.uint8)

for turn in ("null", "hflip", "rotate=90", "rotate=180"):
    with vidkernel.Stage(f"crop=ih:ih,{turn},scale=224:224") as stage:
        augmented = stage.process(image)
    print(turn, augmented.shape, augmented.dtype, "top left:", augmented[0, 0].tolist())
