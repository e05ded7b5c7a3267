"""Random changes that mimic other hospitals, sicker patients and careless exports."""

import cv2
import numpy as np
from numpy.random import Generator

from cxr_screen.imaging.framing import WORKING_SIZE, Pixels, resize, to_bytes

SIZE = WORKING_SIZE
_LABELS = ("L", "R", "PA", "AP", "PORTABLE", "ERECT", "SUPINE", "Day 4", "12/03 08:15", "COVID")
_AXIS = np.linspace(-1, 1, SIZE, dtype=np.float32)
_X, _Y = np.meshgrid(_AXIS, _AXIS)


def smooth_noise(rng: Generator, cells: int, size: int = SIZE) -> Pixels:
    noise = rng.standard_normal((cells, cells), dtype=np.float32)
    return cv2.resize(noise, (size, size), interpolation=cv2.INTER_CUBIC)


def random_warp(
    rng: Generator, strength: float, swell: float, portable: bool = False
) -> tuple[Pixels, Pixels]:
    """Source positions for cv2.remap: an affine move, a ripple, and a heart widened by `swell`."""
    angle = float(rng.normal(0, 0.07 * strength))
    zoom_x, zoom_y = np.exp(strength * (rng.normal(0, 0.09) + rng.normal(0, 0.06, 2))).tolist()
    shift_x, shift_y = rng.normal(0, 0.06 * strength, 2).tolist()
    if portable:  # a small, short chest above much abdomen
        zoom_x, zoom_y = (
            zoom_x * float(rng.uniform(1, 1.35)),
            zoom_y * float(rng.uniform(1.1, 1.55)),
        )
        shift_x, shift_y = shift_x * 2, shift_y + float(rng.uniform(0, 0.35))
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    x = zoom_x * (cos * _X - sin * _Y) + shift_x + 0.014 * strength * smooth_noise(rng, 5)
    y = zoom_y * (sin * _X + cos * _Y) + shift_y + 0.02 * strength * smooth_noise(rng, 5)
    x = x - swell * x * np.exp(-((x / 0.5) ** 2) - ((y - 0.2) / 0.45) ** 2)
    return (x + 1) * (SIZE - 1) / 2, (y + 1) * (SIZE - 1) / 2


def warp(pixels: Pixels, positions: tuple[Pixels, Pixels], replicate: bool = False) -> Pixels:
    border = cv2.BORDER_REPLICATE if replicate else cv2.BORDER_CONSTANT
    return cv2.remap(pixels, *positions, cv2.INTER_LINEAR, borderMode=border)


def expose(rng: Generator, film: Pixels) -> Pixels:
    """Another detector's tone curve, sharpness and noise. Bytes in, 0-1 out."""
    if rng.random() < 0.3:
        return film / np.float32(255)
    if rng.random() < 0.2:
        film = cv2.createCLAHE(rng.uniform(1, 3), (int(rng.integers(2, 9)),) * 2).apply(film)
    knots = np.cumsum(np.r_[0, np.exp(rng.normal(0, 0.35, 5))])
    levels = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.35))
    curve = np.interp(levels, np.linspace(0, 1, 6), knots / knots[-1])
    if rng.random() < 0.15:
        curve = curve.clip(rng.uniform(0, 0.15), rng.uniform(0.75, 1))
    image = cv2.LUT(film, curve.astype(np.float32))
    image = image * (1 + float(rng.uniform(0, 0.1)) * smooth_noise(rng, 3, len(image)))
    if rng.random() < 0.6:
        blurred = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.6, 2))
        image = image + float(rng.uniform(-0.8, 1.2)) * (image - blurred)
    if rng.random() < 0.4:
        image = image + float(rng.uniform(0, 0.02)) * rng.standard_normal(image.shape, np.float32)
    return image.clip(0, 1)


def add_text(rng: Generator, image: Pixels) -> None:
    for _ in range(rng.integers(1, 4)):
        corner = rng.choice([0, 190]) + rng.integers(0, 40), rng.choice([8, 228]) + rng.integers(28)
        ink = np.zeros(image.shape, np.uint8)
        origin = int(corner[0]), int(corner[1])
        scale, thickness = rng.uniform(0.25, 0.7), int(rng.integers(1, 3))
        cv2.putText(ink, str(rng.choice(_LABELS)), origin, 0, scale, 255, thickness, cv2.LINE_AA)
        image += (float(rng.choice([0, 1, 1, 1.4])) - image) * (ink / np.float32(255))


def add_devices(rng: Generator, image: Pixels) -> None:
    """Leads, tubes and a pacemaker."""
    metal = np.zeros(image.shape, np.uint8)
    along = np.linspace(0, 1, 24)[:, None]
    for _ in range(rng.integers(1, 6)):
        start, bend, end = rng.uniform(-20, SIZE + 20, (3, 2))
        curve = (1 - along) ** 2 * start + 2 * along * (1 - along) * bend + along**2 * end
        shade, thickness = int(rng.integers(25, 130)), int(rng.choice([1, 1, 2, 3]))
        cv2.polylines(metal, [curve.astype(np.int32)], False, shade, thickness, cv2.LINE_AA)
    if rng.random() < 0.3:
        centre = int(rng.integers(30, 226)), int(rng.integers(50, 150))
        cv2.ellipse(metal, centre, (15, 12), rng.uniform(0, 180), 0, 360, 200, -1, cv2.LINE_AA)
    image += (1 - image) * (metal / np.float32(255))


def add_disease(rng: Generator, image: Pixels, organs: Pixels) -> None:
    """Consolidation or an effusion, which hides a lung's edge without moving the chest wall."""
    heart = organs[..., 2] > 127
    tissue = float(image[heart].mean()) if heart.any() else 0.7
    for side in range(2):
        lung = organs[..., side]
        _, top, _, height = cv2.boundingRect(lung)
        if rng.random() < 0.3 or not height:
            continue
        if rng.random() < 0.5:
            level = (top + height * float(rng.uniform(0.5, 0.92))) / SIZE * 2 - 1
            density = ((_Y - level + 0.3 * _X**2) / float(rng.uniform(0.05, 0.5)) + 0.5).clip(0, 1)
        else:
            density = (0.45 + 0.35 * smooth_noise(rng, 6) + 0.12 * smooth_noise(rng, 40)).clip(0, 1)
        cover = cv2.blur(cv2.dilate(lung, np.ones((5, 5), np.uint8)), (7, 7)) / np.float32(255)
        missing = np.maximum(tissue - cv2.blur(image, (5, 5)), 0)
        image += missing * density * cover * float(rng.uniform(0.55, 1.0))


def clutter(rng: Generator, image: Pixels) -> Pixels:
    if rng.random() < 0.3:
        add_devices(rng, image)
    if rng.random() < 0.3:
        add_text(rng, image)
    return image


def decoy(rng: Generator, film: Pixels) -> Pixels:
    """A picture that is no chest film: part of one, a jigsaw of one, or random shapes."""
    kind = rng.integers(4)
    if kind == 0:
        width, height = rng.integers(40, 105, 2)
        left, top = rng.integers(SIZE - width), rng.integers(SIZE - height)
        return to_bytes(resize(film[top : top + height, left : left + width], SIZE, SIZE))
    if kind == 1:
        count = int(rng.choice([4, 8]))
        tiles = film.reshape(count, SIZE // count, count, -1).swapaxes(1, 2)
        shuffled = rng.permutation(tiles.reshape(count * count, -1)).reshape(tiles.shape)
        return cv2.blur(shuffled.swapaxes(1, 2).reshape(SIZE, SIZE), (3, 3))
    shapes = to_bytes(smooth_noise(rng, int(rng.integers(2, 12))))
    for _ in range(rng.integers(0, 8) if kind == 2 else rng.integers(10, 150)):
        centre = rng.integers(0, SIZE, 2).tolist()
        axes = np.exp(rng.uniform(0.5, 4.5, 2)).astype(int).tolist()
        cv2.ellipse(shapes, centre, axes, rng.uniform(0, 180), 0, 360, int(rng.integers(256)), -1)
    return shapes
