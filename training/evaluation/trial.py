"""Sends a split's films to the service."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
from numpy.typing import ArrayLike

from training.data import Row, read_index
from training.scores import mean, with_interval

Reply = dict[str, Any]
Figures = dict[str, object]


def share(hits: ArrayLike) -> str:
    return with_interval(mean, hits)


@dataclass(frozen=True)
class Trial:
    client: httpx.Client
    data: Path
    split: str
    left_out: str

    def rows(self, name: str) -> list[Row]:
        return read_index(self.data, name, self.split)

    def left_out_rows(self, name: str) -> list[Row]:
        rows = read_index(self.data, name, "train", "val", "test")
        return [row for row in rows if row["source"] == self.left_out]

    def send(self, task: str, files: Iterable[bytes], **options: str) -> list[Reply]:
        def post(file: bytes) -> Reply:
            reply: Reply = self.client.post(f"/screen/{task}", content=file, params=options).json()
            return reply

        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(post, files))

    def screen(self, task: str, rows: list[Row], **options: str) -> list[tuple[Row, Reply]]:
        """The rows that gave a result. The guard's figures count the others."""
        replies = self.send(task, (row.path.read_bytes() for row in rows), **options)
        return [(row, reply) for row, reply in zip(rows, replies, strict=True) if "class" in reply]
