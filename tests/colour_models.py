"""The standards in float64, on arrays of pixels x 3. Nothing here is shared with vidkernel."""

import os

import numpy as np

LUMA = {"bt709": (0.2126, 0.7152, 0.0722), "bt2020": (0.2627, 0.6780, 0.0593)}
# BT.2407's matrix, from BT.2020's primaries to BT.709's.
NARROWING = np.array(
    [
        [1.660491, -0.587641, -0.072850],
        [-0.124550, 1.132900, -0.008349],
        [-0.018151, -0.100579, 1.118730],
    ]
)


def to_rgb(codes, matrix):
    """From 10 bits of limited range."""
    red_share, green_share, blue_share = LUMA[matrix]
    y, u, v = ((codes - (64, 512, 512)) / (876, 896, 896)).T
    red, blue = y + 2 * (1 - red_share) * v, y + 2 * (1 - blue_share) * u
    return np.stack([red, (y - red_share * red - blue_share * blue) / green_share, blue], 1)


def to_codes(rgb, matrix):
    red_share, _, blue_share = LUMA[matrix]
    y = rgb @ LUMA[matrix]
    u, v = (rgb[:, 2] - y) / (2 - 2 * blue_share), (rgb[:, 0] - y) / (2 - 2 * red_share)
    return np.stack([y, u, v], 1) * (876, 896, 896) + (64, 512, 512)


def pq_light(signal):
    e = signal ** (1 / 78.84375)
    return 1e4 * (np.maximum(e - 0.8359375, 0) / (18.8515625 - 18.6875 * e)) ** (
        1 / 0.1593017578125
    )


def pq_signal(nits):
    y = (nits / 1e4) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * y) / (1 + 18.6875 * y)) ** 78.84375


def hlg_light(signal):
    scene = np.where(
        signal > 0.5, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12, signal**2 / 3
    )
    return 1000 * scene * (scene @ LUMA["bt2020"])[:, None] ** 0.2


def curve(name, x, peak):
    """Light in units of 203 nits."""
    if name == "bt2390":
        e, top = (
            np.minimum(pq_signal(203 * x) / pq_signal(203 * peak), 1),
            pq_signal(203.0) / pq_signal(203 * peak),
        )
        start = 1.5 * top - 0.5
        t = (e - start) / (1 - start)
        bent = (
            np.polyval([2, -3, 0, 1], t) * start
            + np.polyval([1, -2, 1, 0], t) * (1 - start)
            + np.polyval([-2, 3, 0, 0], t) * top
        )
        return pq_light(np.where(t > 0, bent, e) * pq_signal(203 * peak)) / 203
    if name == "hable":
        a, b, c, d, e, f = 0.15, 0.5, 0.1, 0.2, 0.02, 0.3
        shape = [
            (v * (a * v + c * b) + d * e) / (v * (a * v + b) + d * f) - e / f for v in (x, peak)
        ]
        return shape[0] / shape[1]
    if name == "mobius":
        j = 0.3
        a, b = (
            -j * j * (peak - 1) / (j * j - 2 * j + peak),
            (j * j - 2 * j * peak + peak) / (peak - 1),
        )
        return np.where(x > j, (b + j) ** 2 / (b - a) * (x + a) / (x + b), x)
    return x


def tone_mapped(codes, transfer, name, peak_nits):
    """With the way into the gamut that docs/colour.md describes."""
    signal = to_rgb(codes, "bt2020").clip(0, 1)
    light = (pq_light if transfer == "pq" else hlg_light)(signal) / 203 @ NARROWING.T + 1e-12
    grey = (light @ LUMA["bt709"])[:, None]
    away = 1 - light.min(1, keepdims=True) / grey + 1e-12
    kept = np.where(away > 0.9, 0.9 + 0.1 * np.sin(np.arctan(10 * away - 9)), away)
    light = grey + (light - grey) * kept / away
    top = light.max(1, keepdims=True)
    light *= np.minimum(curve(name, top, peak_nits / 203), 1) / top
    return to_codes(light.clip(0) ** (1 / 2.4), "bt709")


def graded(rgb):
    """A look with some contrast, and channels that depend on each other."""
    mixed = (rgb @ np.array([[0.9, 0.15, -0.05], [0.05, 0.85, 0.1], [-0.08, 0.1, 0.98]]).T).clip(
        0, 1
    )
    return (3 * mixed**2 - 2 * mixed**3) ** (0.8, 0.9, 1.0)


def cube_text(size, header="", shaper=0, function=graded):
    lines = [header, f"LUT_1D_SIZE {shaper}" * bool(shaper), f"LUT_3D_SIZE {size}" * bool(size)]
    rows = [np.linspace(0, 1, shaper)[:, None] ** (0.5, 0.6, 0.7)]
    if size:
        rows.append(function(np.indices((size,) * 3).reshape(3, -1)[::-1].T / (size - 1)))
    return (
        "\n".join(
            lines + [" ".join(f"{value:.6f}" for value in row) for row in np.concatenate(rows)]
        )
        + "\n"
    )


def by_opencolorio(path, codes, matrix="bt709"):
    try:
        import PyOpenColorIO as ocio
    except ImportError:
        from conftest import missing

        missing("OpenColorIO")

    ocio.ClearAllCaches()
    transform = ocio.FileTransform(os.path.abspath(path), interpolation=ocio.INTERP_BEST)
    rgb = np.ascontiguousarray(to_rgb(codes, matrix), np.float32)
    ocio.Config.CreateRaw().getProcessor(transform).getOptimizedCPUProcessor(
        ocio.OPTIMIZATION_NONE
    ).applyRGB(rgb)
    return to_codes(rgb.astype(float).clip(0, 1), matrix)


def greys():
    return np.array([(level, 512, 512) for level in range(64, 941)], float)


def colours(matrix, count=20000):
    return np.rint(to_codes(np.random.default_rng(0).random((count, 3)), matrix))
