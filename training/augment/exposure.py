"""Other detectors and processing, and what lies on a patient. Images are square, 0-1."""

import cv2
import numpy as np
from numpy.random import Generator

from cxr_screen.imaging.framing import Pixels, resize

_LABELS = ("L", "R", "PA", "AP", "PORTABLE", "ERECT", "SUPINE", "Day 4", "12/03 08:15", "COVID")


def smooth_noise(rng: Generator, cells: int, size: int) -> Pixels:
    noise = rng.standard_normal((cells, cells), dtype=np.float32)
    return cv2.resize(noise, (size, size), interpolation=cv2.INTER_CUBIC)


def grain(rng: Generator, size: int) -> Pixels:
    """White noise with a standard deviation of one."""
    noise = np.frombuffer(rng.bytes(size * size), np.int8).reshape(size, size)
    return np.asarray(noise * np.float32(1 / 74))


def _equalised(rng: Generator, film: Pixels) -> Pixels:
    return cv2.createCLAHE(rng.uniform(1, 4), (int(rng.integers(2, 9)),) * 2).apply(film)


def _sharpened(rng: Generator, image: Pixels) -> Pixels:
    blurred = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.6, 2.5))
    return np.asarray(image + float(rng.uniform(-0.7, 2)) * (image - blurred))


def _tone(rng: Generator, film: Pixels) -> Pixels:
    choice = rng.random()
    if choice < 0.2:
        film = _equalised(rng, film)
    elif choice < 0.28:
        film = cv2.equalizeHist(film)
    knots = np.cumsum(np.r_[0, np.exp(rng.normal(0, 0.3, 5))])
    levels = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.3))
    curve = np.interp(levels, np.linspace(0, 1, 6), knots / knots[-1])
    if rng.random() < 0.18:
        curve = curve.clip(rng.uniform(0, 0.15), rng.uniform(0.6, 1))
    return cv2.LUT(film, curve.astype(np.float32))


def expose(rng: Generator, image: Pixels) -> Pixels:
    """Another tone curve, resolution, sharpness and noise."""
    if rng.random() < 0.2:
        return image
    size = len(image)
    image = _tone(rng, cv2.convertScaleAbs(image, alpha=255))
    image *= 1 + float(rng.uniform(0, 0.08)) * smooth_noise(rng, 3, size)
    if rng.random() < 0.25:
        coarse = int(size * rng.uniform(0.5, 0.85))
        image = resize(cv2.resize(image, (coarse, coarse)), size, size)
    if rng.random() < 0.55:
        image = _sharpened(rng, image)
    if rng.random() < 0.4:
        image += float(rng.uniform(0, 0.2) ** 2) * grain(rng, size)
    return image.clip(0, 1)


def reprocessed(rng: Generator, image: Pixels) -> Pixels:
    """The same exposure with local contrast, sharpening or noise added, which say nothing of it."""
    field, choice = image > 0, rng.random()
    if choice < 0.6:
        image = _equalised(rng, cv2.convertScaleAbs(image, alpha=255)) / np.float32(255)
    if rng.random() < 0.3:
        image = _sharpened(rng, image)
    if choice > 0.5:
        image = image + float(rng.uniform(0.01, 0.045)) * grain(rng, len(image))
    return np.asarray(image.clip(0, 1) * field)


def _add_text(rng: Generator, image: Pixels) -> None:
    ink, size = np.zeros(image.shape, np.uint8), len(image)
    for _ in range(rng.integers(1, 4)):
        x, y = rng.choice([0, 0.74]) + rng.uniform(0, 0.16), rng.choice([0.03, 0.89])
        origin = int(x * size), int((y + rng.uniform(0, 0.11)) * size)
        scale, thickness = rng.uniform(0.25, 0.7) * size / 256, int(rng.integers(1, 3))
        cv2.putText(ink, str(rng.choice(_LABELS)), origin, 0, scale, 255, thickness, cv2.LINE_AA)
    image += (float(rng.choice([0, 1, 1, 1.4])) - image) * (ink / np.float32(255))


def _add_devices(rng: Generator, image: Pixels) -> None:
    """Leads with their studs, tubes and a pacemaker."""
    metal, size = np.zeros(image.shape, np.uint8), len(image)
    along = np.linspace(0, 1, 24)[:, None]
    for _ in range(rng.integers(1, 6)):
        start, bend, end = rng.uniform(-20, size + 20, (3, 2))
        curve = (1 - along) ** 2 * start + 2 * along * (1 - along) * bend + along**2 * end
        shade, thickness = int(rng.integers(25, 130)), int(rng.choice([1, 1, 1, 2]))
        cv2.polylines(metal, [curve.astype(np.int32)], False, shade, thickness, cv2.LINE_AA)
        if rng.random() < 0.5:
            radius, rim = int(size * rng.uniform(0.012, 0.035)), int(rng.choice([-1, 1, 2]))
            cv2.circle(metal, end.astype(int).tolist(), radius, shade + 60, rim, cv2.LINE_AA)
    if rng.random() < 0.3:
        centre = (rng.uniform((0.12, 0.2), (0.88, 0.6)) * size).astype(int).tolist()
        axes = size // 17, size // 21
        cv2.ellipse(metal, centre, axes, rng.uniform(0, 180), 0, 360, 200, -1, cv2.LINE_AA)
    image += (1 - image) * (metal / np.float32(255))


def clutter(rng: Generator, image: Pixels) -> Pixels:
    if rng.random() < 0.25:
        _add_devices(rng, image)
    if rng.random() < 0.25:
        _add_text(rng, image)
    return image


def collimate(rng: Generator, image: Pixels, field: Pixels) -> Pixels:
    """Outside the field (0-1): nothing, a dim noisy blade, or an unexposed bright one."""
    size, kind = len(image), rng.random()
    if kind < 0.5:
        return image * field
    if rng.random() < 0.6:
        field = cv2.GaussianBlur(field, (0, 0), rng.uniform(0.4, 2.5))
    shade = float(rng.uniform(0, 0.25) if kind < 0.8 else rng.uniform(0.7, 1))
    rim = shade + float(rng.uniform(0, 0.03)) * grain(rng, size)
    rim += float(rng.uniform(0, 0.04)) * smooth_noise(rng, 3, size)
    if rng.random() < 0.3:  # a little of the body shows through
        rim += float(rng.uniform(0, 0.12)) * (image - 0.5)
    return np.asarray(image * field + rim * (1 - field)).clip(0, 1)
