"""One DICOM association (PS3.8, section 9) on the event loop, from either end.

pynetdicom encodes and negotiates. Its own transport is not used: that runs two polling threads for
each association, buffers a message of any size, and cannot be cancelled at a deadline.
"""

import asyncio
import socket
import struct
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from enum import IntEnum
from io import BytesIO
from typing import NamedTuple

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID, dsutils
from pynetdicom.pdu import PDU
from pynetdicom.pdu_primitives import (
    A_ASSOCIATE,
    ImplementationClassUIDNotification,
    ImplementationVersionNameNotification,
    MaximumLengthNotification,
)

from cxr_screen import __version__
from cxr_screen.service.pace import Pace

LONGEST_PDU = 1 << 18
_LONGEST_COMMAND = 1 << 12
_PDU, _PDV = struct.Struct(">BxI"), struct.Struct(">IBB")
_IS_COMMAND, _IS_LAST = 1, 2
NO_DATA_SET, RESPONSE = 0x0101, 0x8000
C_STORE, C_ECHO = 0x0001, 0x0030
VERIFICATION = "1.2.840.10008.1.1"


class Pdu(IntEnum):
    REQUEST, ACCEPT, REJECT, DATA, RELEASE, RELEASED, ABORT = range(1, 8)


class Broken(Exception):
    """The peer aborted, or does not follow the protocol."""


class Released(Broken):
    """The peer asked to end the association."""


class Command(NamedTuple):
    context: int
    fields: Dataset


def decoded[T](decode: Callable[[], T]) -> T:
    """The libraries' errors are of many types, and may quote what the peer sent."""
    try:
        return decode()
    except Exception as error:
        raise Broken("it sent a message that is not valid DICOM") from error


def introduction(calling: str, called: str) -> A_ASSOCIATE:
    """What a request for an association and its acceptance have in common."""
    primitive = A_ASSOCIATE()
    primitive.application_context_name = UID("1.2.840.10008.3.1.1.1")
    primitive.calling_ae_title, primitive.called_ae_title = calling, called
    length, implementation = MaximumLengthNotification(), ImplementationClassUIDNotification()
    version = ImplementationVersionNameNotification()
    length.maximum_length_received = LONGEST_PDU
    implementation.implementation_class_uid = PYNETDICOM_IMPLEMENTATION_UID
    version.implementation_version_name = f"CXRSCREEN_{__version__}"[:16]
    primitive.user_information = [length, implementation, version]
    return primitive


class Association:
    """Methods raise `Broken`, or `OSError` (a `TimeoutError` if the peer falls behind `pace`)."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, pace: Pace
    ) -> None:
        self._reader, self._writer, self.pace = reader, writer, pace
        self._socket = writer.get_extra_info("socket")
        self._unread = 0  # of the P-DATA PDU in hand
        self._peeked = b""
        self._fragment = LONGEST_PDU - _PDV.size

    def has_left(self) -> bool:
        """Any thread may ask."""
        return self._reader.at_eof() or self._writer.is_closing()

    def limit_pdus(self, peers_longest: int | None) -> None:
        self._fragment = max(min(peers_longest or LONGEST_PDU, LONGEST_PDU) - _PDV.size, 2) & ~1

    def _acknowledge_promptly(self) -> None:
        """DCMTK holds back a message's end until its start is acknowledged, which takes 40 ms."""
        with suppress(AttributeError, OSError):  # Linux only
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    async def await_peer(self, seconds: float) -> bool:
        """Allows a pause between messages, and says whether one comes. It gets its full time."""
        if not self._unread:
            async with asyncio.timeout(seconds):
                self._acknowledge_promptly()
                self._peeked = await self._reader.read(1)
        self.pace.restart()
        return bool(self._unread or self._peeked)

    async def _pieces(self, count: int, held: int = 0) -> AsyncIterator[bytes]:
        while count:
            piece, self._peeked = self._peeked, b""
            self._acknowledge_promptly()
            if not (piece := piece or await self.pace.wait(self._reader.read(count))):
                raise Broken("it closed the connection; check the port, and whether it is TLS")
            self.pace.moved(len(piece), held)
            count -= len(piece)
            yield piece

    async def _read(self, count: int) -> bytes:
        if count > LONGEST_PDU:
            raise Broken("it sent a message that is too long")
        return b"".join([piece async for piece in self._pieces(count)])

    async def read_pdu(self) -> tuple[Pdu, bytes]:
        """The whole PDU, but only the head of one that carries data."""
        kind, length = _PDU.unpack(head := await self._read(_PDU.size))
        if not Pdu.REQUEST <= kind <= Pdu.ABORT:
            raise Broken("it does not speak DICOM; check the port, and whether it is TLS")
        if kind == Pdu.ABORT:
            raise Broken("it aborted the association")
        if kind == Pdu.DATA:
            self._unread = length
            return Pdu.DATA, head
        return Pdu(kind), head + await self._read(length)

    async def _fragments(self, of_command: bool) -> AsyncIterator[tuple[int, bytes]]:
        """A command's or a data set's bytes as they come, each with its presentation context."""
        flags = received = 0
        while not flags & _IS_LAST:
            if not self._unread and (kind := (await self.read_pdu())[0]) != Pdu.DATA:
                raise (Released if kind == Pdu.RELEASE else Broken)("it ended the association")
            length, context, flags = _PDV.unpack(await self._read(_PDV.size))
            self._unread -= 4 + length
            if self._unread < 0 or length < 2 or bool(flags & _IS_COMMAND) != of_command:
                raise Broken("it sent a message that is not valid DICOM")
            async for piece in self._pieces(length - 2, received):
                received += len(piece)
                yield context, piece
            await asyncio.sleep(0)  # reads from a full buffer would never let others run

    async def read_command(self) -> Command:
        encoded, context = BytesIO(), 0
        async for context, piece in self._fragments(of_command=True):  # noqa: B007
            if encoded.tell() + encoded.write(piece) > _LONGEST_COMMAND:
                raise Broken("it sent a message that is too long")
        fields = decoded(lambda: dsutils.decode(encoded, True, True))
        decoded(lambda: (list(fields), int(fields.CommandField), int(fields.CommandDataSetType)))
        return Command(context, fields)

    async def read_data_set(self) -> AsyncIterator[bytes]:
        async for _, piece in self._fragments(of_command=False):
            yield piece

    async def _write(self, data: bytes) -> None:
        if self._writer.is_closing():
            raise Broken("it closed the connection")
        self._writer.write(data)
        await self.pace.wait(self._writer.drain())
        self.pace.moved(len(data), 0)

    async def send_pdu(self, pdu: PDU) -> None:
        await self._write(pdu.encode())

    async def _send_fragments(self, context: int, data: bytes | memoryview, flags: int) -> None:
        for start in range(0, len(data), self._fragment):
            piece = data[start : start + self._fragment]
            last = _IS_LAST * (start + len(piece) == len(data))
            head = _PDU.pack(Pdu.DATA, _PDV.size + len(piece))
            await self._write(head + _PDV.pack(2 + len(piece), context, flags | last) + piece)

    async def send(self, command: Command, data_set: bytes | memoryview = b"") -> None:
        command.fields.CommandDataSetType = 0 if data_set else NO_DATA_SET
        encoded = dsutils.encode(command.fields, True, True) or b""
        group_length = struct.pack("<III", 0, 4, len(encoded))
        self.pace.restart()
        await self._send_fragments(command.context, group_length + encoded, _IS_COMMAND)
        await self._send_fragments(command.context, data_set, 0)

    def close(self, abort: bool = False) -> None:
        if abort and not self._writer.is_closing():
            self._writer.write(_PDU.pack(Pdu.ABORT, 4) + bytes(4))
        if abort and self._writer.transport.get_write_buffer_size():
            self._writer.transport.abort()  # closing would wait for a peer that does not read
        self._writer.close()
