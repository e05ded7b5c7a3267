"""The models folder: its manifest, and files that are only ever read against their checksums."""

from hashlib import sha256
from pathlib import Path

from pydantic import BaseModel, ValidationError

from cxr_screen.errors import StartupError
from cxr_screen.settings import Task

MANIFEST = "manifest.json"
CHAINS: dict[Task, tuple[str, ...]] = {
    "cardiomegaly": ("segmenter", "gra", "cnn", "mi_cnn_cardiomegaly"),
    "covid": ("segmenter", "mi_cnn_covid"),
}


class Manifest(BaseModel):
    version: str
    sha256: dict[str, str]


def write_manifest(folder: Path) -> None:
    """The version is a digest of the files, so it changes whenever a result could."""
    files = sorted([*folder.glob("*.onnx"), *folder.glob("calibration.json")])
    digests = {file.name: sha256(file.read_bytes()).hexdigest() for file in files}
    version = sha256("".join(digests.values()).encode()).hexdigest()[:12]
    text = Manifest(version=version, sha256=digests).model_dump_json(indent=2)
    (folder / MANIFEST).write_text(text + "\n", newline="\n")


class ModelStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            self.manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
        except (OSError, ValidationError) as error:
            raise StartupError(f"No readable {MANIFEST} in {folder}.") from error
        for name in self.manifest.sha256:
            self.read(name)

    def read(self, name: str) -> bytes:
        path = self._folder / name
        content = path.read_bytes() if path.is_file() else b""
        if sha256(content).hexdigest() != self.manifest.sha256.get(name):
            raise StartupError(f"{path} is missing, or does not match its checksum in {MANIFEST}.")
        return content

    def graph(self, name: str, half: bool = False) -> bytes:
        """With `half`, the half-precision export of a graph that has one."""
        halved = f"{name}.half.onnx"
        return self.read(halved if half and halved in self.manifest.sha256 else f"{name}.onnx")
