"""The models folder: its manifest, and files that are only ever read against their checksums."""

import json
from hashlib import sha256
from pathlib import Path

from pydantic import BaseModel, ValidationError

from cxr_screen import __version__
from cxr_screen.errors import StartupError

MANIFEST, CALIBRATION = "manifest.json", "calibration.json"
# Raise it in any release whose code would misread the folder of the release before.
LAYOUT = 2


class Manifest(BaseModel):
    layout: int = 1
    sha256: dict[str, str]


def write_manifest(folder: Path) -> None:
    files = sorted([*folder.glob("*.onnx"), *folder.glob(CALIBRATION)])
    digests = {file.name: sha256(file.read_bytes()).hexdigest() for file in files}
    text = Manifest(layout=LAYOUT, sha256=digests).model_dump_json(indent=2)
    (folder / MANIFEST).write_text(text + "\n", newline="\n")


class ModelStore:
    """Checks every file at once, so that `version` is a digest of what they really hold."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        try:
            manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
        except (OSError, ValidationError) as error:
            raise StartupError(f"No readable {MANIFEST} in {folder}.") from error
        if manifest.layout != LAYOUT:
            raise self.unfit("was made for another release")
        self.checksums = manifest.sha256
        for name in self.checksums:
            self.read(name)
        self.version = sha256(json.dumps(self.checksums, sort_keys=True).encode()).hexdigest()[:12]

    def unfit(self, fault: str) -> StartupError:
        return StartupError(
            f"The models folder {self._folder} {fault}. Unset CXR_MODELS to use the models of "
            f"{__version__}, or rebuild the folder with this release, as docs/training.md says."
        )

    def read(self, name: str) -> bytes:
        if name not in self.checksums:
            raise self.unfit(f"lists no {name}")
        path = self._folder / name
        content = path.read_bytes() if path.is_file() else b""
        if sha256(content).hexdigest() != self.checksums[name]:
            raise StartupError(f"{path} is missing, or does not match its checksum in {MANIFEST}.")
        return content

    def graph(self, name: str, half: bool = False) -> bytes:
        """With `half`, the half-precision export of a graph that has one."""
        halved = f"{name}.half.onnx"
        return self.read(halved if half and halved in self.checksums else f"{name}.onnx")
