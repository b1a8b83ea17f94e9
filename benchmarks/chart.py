"""Draws the speed ratios in a page's table of jobs: python -m benchmarks.chart PAGE.md OUT.png"""

import re
import sys
from pathlib import Path

from matplotlib import pyplot, ticker


def ratios(page):
    for line in page.splitlines():
        cells = [cell.strip() for cell in line.replace("`", "").split("|")[1:-1]]
        if len(cells) == 6 and (found := re.fullmatch(r"([\d.]+)x speed", cells[5])):
            machine, job, peer = cells[:3]
            yield f"{machine}: {job} / {peer}", float(found[1])


if __name__ == "__main__":
    labels, values = zip(*ratios(Path(sys.argv[1]).read_text("utf-8")), strict=True)
    figure, axes = pyplot.subplots(figsize=(10, 1 + 0.22 * len(labels)), layout="constrained")
    colours = ["#2a7d46" if value >= 1 else "#c2452d" for value in values]
    bars = axes.barh(labels, [value - 1 for value in values], left=1, color=colours)
    axes.bar_label(bars, [f"{value:.2f}" for value in values], padding=3, fontsize=8)
    axes.set(xscale="log", xlim=(min(values) / 2, max(values) * 2), ylim=(len(labels), -1))
    axes.set_xlabel("Our speed over the peer's: above 1 we win, below 1 we lose")
    axes.xaxis.set_major_locator(ticker.LogLocator(base=2))
    axes.xaxis.set_major_formatter(ticker.FormatStrFormatter("%g"))
    axes.minorticks_off()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.tick_params(axis="y", labelsize=8)
    figure.savefig(sys.argv[2], dpi=90)
