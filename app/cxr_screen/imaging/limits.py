"""The largest film that is read."""

from cxr_screen.errors import TooLarge

MIB = 1024 * 1024
MAX_BYTES = 128 * MIB
MAX_PIXELS = 64_000_000
MAX_PARTS = 100_000  # DICOM elements and items, or PNG chunks
MAX_NESTING = 32  # DICOM sequences, one inside another


def check_bytes(count: int, what: str = "The file") -> None:
    if count > MAX_BYTES:
        raise TooLarge(f"{what} is larger than the limit of {MAX_BYTES // MIB} MiB.")


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        limit = MAX_PIXELS // 1_000_000
        raise TooLarge(f"The image is {width} x {height} pixels; the limit is {limit} megapixels.")


def check_parts(count: int, what: str) -> None:
    if count > MAX_PARTS:
        raise TooLarge(f"The file holds more than the limit of {MAX_PARTS:,} {what}.")


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise TooLarge(f"The file's sequences are nested deeper than the limit of {MAX_NESTING}.")
