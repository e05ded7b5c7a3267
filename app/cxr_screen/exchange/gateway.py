"""An Orthanc that queues films. It also holds the forwarder's only state, as metadata."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

import httpx

# In the range that Orthanc leaves to its users.
_MARK, _CHECKPOINT = "metadata/4096", "metadata/4097"
_PAGE = 100


class Arrival(NamedTuple):
    instance: str
    change: int
    time: float


class Changes(NamedTuple):
    arrivals: list[Arrival]
    last: int
    done: bool


def _arrival(change: dict[str, Any]) -> Arrival:
    time = datetime.fromisoformat(change["Date"]).replace(tzinfo=UTC).timestamp()
    return Arrival(change["ID"], change["Seq"], time)


class Gateway:
    """Methods raise `httpx.HTTPError`. An instance that was deleted meanwhile gives None."""

    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client

    async def _json(self, path: str, **params: int) -> Any:
        return (await self._client.get(path, params=params)).raise_for_status().json()

    async def _of_instance(
        self, method: str, path: str, content: str | None = None
    ) -> httpx.Response | None:
        reply = await self._client.request(method, f"instances/{path}", content=content)
        return None if reply.status_code == 404 else reply.raise_for_status()

    async def changes(self, since: int) -> Changes:
        page = await self._json("changes", since=since, limit=_PAGE)
        arrivals = [_arrival(c) for c in page["Changes"] if c["ChangeType"] == "NewInstance"]
        return Changes(arrivals, page["Last"], page["Done"])

    async def count(self) -> int:
        return int((await self._json("statistics"))["CountInstances"])

    async def instances(self) -> list[str]:
        return list(await self._json("instances"))  # pages would shift as films are deleted

    async def file(self, instance: str) -> bytes | None:
        reply = await self._of_instance("GET", f"{instance}/file")
        return reply.content if reply else None

    async def version(self, instance: str) -> str | None:
        """Changes when a film is sent again, and overwrites the old one."""
        reply = await self._of_instance("GET", instance)
        return str(reply.json()["FileUuid"]) if reply else None

    async def mark_of(self, instance: str) -> str | None:
        reply = await self._of_instance("GET", f"{instance}/{_MARK}")
        return reply.text if reply else None

    async def mark(self, instance: str, mark: str) -> None:
        await self._of_instance("PUT", f"{instance}/{_MARK}", mark)

    async def delete(self, instance: str) -> None:
        await self._of_instance("DELETE", instance)

    async def _checkpoint_path(self) -> str | None:
        """Orthanc has no place for a note of its own, so the change log's oldest film holds it.
        If that film is deleted, the log is read once more, and the marks prevent any resending."""
        page = Changes([], 0, False)
        while not (page.arrivals or page.done):
            page = await self.changes(page.last)
        return f"{page.arrivals[0].instance}/{_CHECKPOINT}" if page.arrivals else None

    async def checkpoint(self) -> int:
        """The change up to which every film is settled."""
        path = await self._checkpoint_path()
        reply = await self._of_instance("GET", path) if path else None
        return int(reply.text) if reply and reply.text.isdecimal() else 0

    async def save_checkpoint(self, change: int) -> None:
        if path := await self._checkpoint_path():
            await self._of_instance("PUT", path, str(change))
