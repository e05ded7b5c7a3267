"""Stand-ins for films, so that start-up checks need no data."""

import numpy as np

from cxr_screen.runtime.graphs import Array


def phantoms(count: int, size: int) -> Array:
    """Drawn chests with hearts of several widths, to warm up and compare devices on."""
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    heart_width = np.linspace(0.3, 0.45, count).reshape(-1, 1, 1, 1)
    lungs = 1 - ((np.abs(x) - 0.12) / 0.65) ** 2 - ((y - 0.5) / 1.25) ** 2
    air = np.minimum(np.minimum(lungs, (np.abs(x) - 0.12) * 3), 0.4 + (np.abs(x) - 0.4) ** 2 - y)
    heart = 1 - ((x - 0.1) / heart_width) ** 2 - ((y - 0.25) / 0.35) ** 2
    dark = (np.minimum(air, -heart) * 12).clip(0, 1)
    films: Array = (0.75 + 0.1 * y - dark * (0.5 + 0.06 * np.sin(36 * (y - x * x)))).astype(
        np.float32
    )
    return films
