"""Pictures that are not one frontal chest film. Bytes in, bytes out."""

import cv2
import numpy as np
from numpy.random import Generator

from cxr_screen.imaging.framing import WORKING_SIZE, Pixels, padded, resize, to_bytes
from training.augment.exposure import smooth_noise

SIZE = WORKING_SIZE


def decoy(rng: Generator, film: Pixels) -> Pixels:
    """Part of a film, a jigsaw of one, or random shapes."""
    kind = rng.integers(4)
    if kind == 0:
        width, height = rng.integers(SIZE // 7, SIZE * 3 // 8, 2)
        left, top = rng.integers(SIZE - width), rng.integers(SIZE - height)
        return to_bytes(resize(film[top : top + height, left : left + width], SIZE, SIZE))
    if kind == 1:
        count = int(rng.choice([4, 8]))
        tiles = film.reshape(count, SIZE // count, count, -1).swapaxes(1, 2)
        shuffled = rng.permutation(tiles.reshape(count * count, -1)).reshape(tiles.shape)
        return cv2.blur(shuffled.swapaxes(1, 2).reshape(SIZE, SIZE), (3, 3))
    shapes = to_bytes(smooth_noise(rng, int(rng.integers(2, 12)), SIZE))
    for _ in range(rng.integers(0, 8) if kind == 2 else rng.integers(10, 150)):
        centre = rng.integers(0, SIZE, 2).tolist()
        axes = np.exp(rng.uniform(0.5, 4.7, 2)).astype(int).tolist()
        cv2.ellipse(shapes, centre, axes, rng.uniform(0, 180), 0, 360, int(rng.integers(256)), -1)
    return shapes


def _unpadded(film: Pixels) -> Pixels:
    left, top, width, height = cv2.boundingRect(film)
    return film[top : top + height, left : left + width]


def montage(rng: Generator, films: list[Pixels]) -> Pixels:
    """Two films side by side or one above the other, or four in a grid."""
    gap = np.full((SIZE, int(rng.choice([0, 0, 4, 20]))), rng.choice([0, 255]), np.uint8)
    stacked = rng.random() < 0.25

    def pair(first: Pixels, second: Pixels) -> Pixels:
        left, right = (
            resize(_unpadded(film.T.copy() if stacked else film), int(width), SIZE)
            for film, width in zip((first, second), SIZE * rng.uniform(0.7, 1.1, 2), strict=True)
        )
        return resize(np.hstack([left, gap, right]), SIZE, SIZE)

    if rng.random() < 0.12:
        picture = resize(np.vstack([pair(*films[:2]), pair(*films[2:])]), SIZE, SIZE)
    else:
        height = rng.uniform(0.45, 0.62) if rng.random() < 0.65 else rng.uniform(0.62, 1)
        picture = padded(resize(pair(*films[:2]), SIZE, int(SIZE * height)), SIZE)
    return picture.T.copy() if stacked else picture


def coronal_slice(rng: Generator, film: Pixels, organs: Pixels) -> Pixels:
    """A film redrawn as a CT slice: even tissue, and lungs with no ribs across them."""
    cover = resize(organs[..., :2].max(2), SIZE, SIZE) / np.float32(255)
    lungs = cv2.GaussianBlur(cover, (0, 0), 5) + 0.1 * smooth_noise(rng, 14, SIZE) > 0.45
    body = cv2.blur(film, (9, 9)) > rng.uniform(5, 50)
    organs_within = np.sign(smooth_noise(rng, 16, SIZE)) + (smooth_noise(rng, 30, SIZE) > 1.6) * 3
    tissue = rng.uniform(0.45, 1) + rng.uniform(0, 0.09) * organs_within
    vessels = (smooth_noise(rng, int(rng.integers(60, 130)), SIZE) - rng.uniform(0.7, 1.6)).clip(0)
    glass = (smooth_noise(rng, 12, SIZE) - 0.3).clip(0, 1) * rng.uniform(0, 0.6)
    air = rng.uniform(0.02, 0.35) + glass + vessels * rng.uniform(0.2, 0.8)
    picture = np.where(lungs, air, np.where(body, tissue, rng.uniform(0, 0.2))).clip(0, 1)
    return cv2.GaussianBlur(np.asarray(picture * 255, np.uint8), (0, 0), rng.uniform(0.5, 1.2))
