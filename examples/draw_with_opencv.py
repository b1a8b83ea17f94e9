"""Draws a box and a clock on each frame with OpenCV, and keeps the rest of the file.

python examples/draw_with_opencv.py IN OUT
"""

import sys

import cv2
import numpy as np
from numpy.typing import NDArray

import vidkernel

GREEN = (0, 255, 0)


def draw(image: NDArray[np.uint8], index: int, time: float) -> None:
    height, width = image.shape[:2]
    cv2.rectangle(image, (width // 4, height // 4), (3 * width // 4, 3 * height // 4), GREEN, 8)
    cv2.putText(
        image, f"frame {index}, {time:.2f} s", (16, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, GREEN, 2
    )


# OpenCV draws in 8 bits, so HDR becomes SDR first. tonemap leaves any other picture alone.
chain: vidkernel.Chain = ["tonemap", vidkernel.Apply(draw, format="bgr24")]
report = vidkernel.transcode(sys.argv[1], sys.argv[2], chain)
print(f"{report.frames} frames", *report.losses, sep="\n")
