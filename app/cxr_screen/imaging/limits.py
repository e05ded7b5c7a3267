"""The largest film that is read."""

from cxr_screen.errors import TooLarge

MIB = 1024 * 1024
MAX_BYTES = 128 * MIB
MAX_PIXELS = 64_000_000


def check_bytes(count: int, what: str = "The file") -> None:
    if count > MAX_BYTES:
        raise TooLarge(f"{what} is larger than the limit of {MAX_BYTES // MIB} MiB.")


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        limit = MAX_PIXELS // 1_000_000
        raise TooLarge(f"The image is {width} x {height} pixels; the limit is {limit} megapixels.")
