"""Sends a split's films to the service."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
from numpy.typing import ArrayLike

from cxr_screen.validation import figures
from training.data import SPLITS, Row, read_index

Reply = dict[str, Any]  # each finding's result by name, or a problem
Pairs = Sequence[tuple[Row, Reply]]
Figures = dict[str, object]


def text(figure: figures.Figure, digits: int = 3) -> str:
    return f"{figure.text(digits)}, n = {figure.films}"


def patients(pairs: Pairs) -> list[str]:
    return [row["patient"] or row["group"] or row.key for row, _ in pairs]


def share(hits: ArrayLike, pairs: Pairs = ()) -> str:
    return text(figures.share(hits, patients(pairs) or None))


def refused(reply: Reply) -> bool:
    return reply.get("code") == "not_frontal_chest"


def warned(reply: Reply, code: str) -> bool:
    return any(caveat["code"] == code for caveat in reply["cardiomegaly"]["warnings"])


@dataclass(frozen=True)
class Trial:
    client: httpx.Client
    data: Path
    split: str
    left_out: list[str]
    _seen: dict[tuple[str, ...], Reply] = field(default_factory=dict)

    def rows(self, *names: str) -> list[Row]:
        return [row for name in names for row in read_index(self.data, name, self.split)]

    def left_out_rows(self, name: str) -> list[Row]:
        return [r for r in read_index(self.data, name, *SPLITS) if r["source"] in self.left_out]

    def send(self, files: Iterable[bytes], **options: str) -> list[Reply]:
        def post(file: bytes) -> Reply:
            reply: Reply = self.client.post("/screen", content=file, params=options).json()
            return dict(reply.get("findings", reply))

        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(post, files))

    def screen(self, rows: list[Row], **options: str) -> Pairs:
        """The rows that gave a result, each sent once. The guard's figures count the others."""
        new = [row for row in rows if (row.key, *options) not in self._seen]
        replies = self.send((row.path.read_bytes() for row in new), **options)
        self._seen.update({(r.key, *options): reply for r, reply in zip(new, replies, strict=True)})
        pairs = ((row, self._seen[row.key, *options]) for row in rows)
        return [(row, reply) for row, reply in pairs if "code" not in reply]
