"""The DICOM node: C-ECHO, and C-STORE into the same receiver as STOW-RS."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from uuid import uuid4

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import dsutils
from pynetdicom.pdu import A_RELEASE_RP
from pynetdicom.presentation import PresentationContext

from cxr_screen import errors
from cxr_screen.exchange import association as dimse
from cxr_screen.exchange.association import Association, Broken, Command, Pdu, Released
from cxr_screen.exchange.negotiation import Proposal, Rejection
from cxr_screen.exchange.receiver import Instance, Receipt, Receiver
from cxr_screen.exchange.settings import ExchangeSettings
from cxr_screen.exchange.statuses import Status
from cxr_screen.imaging.limits import MAX_BYTES, MIB
from cxr_screen.logs import log
from cxr_screen.runtime.shared import Buffer
from cxr_screen.service.pace import Pace
from cxr_screen.service.service import Service

_IDLE_SECONDS = 60
_SHUTDOWN_SECONDS = 3
_LONGEST_COMMENT = 64
_ENDINGS = ("released", "broken", *(rejection.name.lower() for rejection in Rejection))


def _file_start(fields: Dataset, context: PresentationContext) -> bytes:
    """The preamble and file meta that a data set loses on the network."""
    meta = dsutils.create_file_meta(
        sop_class_uid=UID(fields.get("AffectedSOPClassUID") or context.abstract_syntax or ""),
        sop_instance_uid=fields.AffectedSOPInstanceUID,
        transfer_syntax=context.transfer_syntax[0],
    )
    return bytes(128) + b"DICM" + dsutils.encode_file_meta(meta)


def _response(request: Command, status: Status, comment: str) -> Command:
    fields, answer = request.fields, Dataset()
    for keyword in ("AffectedSOPClassUID", "AffectedSOPInstanceUID"):
        if keyword in fields:
            answer.add(fields[keyword])
    answer.CommandField = fields.CommandField | dimse.RESPONSE
    answer.MessageIDBeingRespondedTo, answer.Status = fields.get("MessageID", 0), int(status)
    if status and comment:
        answer.ErrorComment = comment.encode("ascii", "ignore").decode()[:_LONGEST_COMMENT]
    return Command(request.context, answer)


class Node:
    def __init__(self, service: Service, receiver: Receiver, settings: ExchangeSettings) -> None:
        self._service, self._receiver, self._settings = service, receiver, settings
        self._connections: set[asyncio.Task[None]] = set()
        self._busy: set[asyncio.Task[None] | None] = set()  # with a message in hand
        self._established, self._stopping = 0, False
        self._endings = service.metrics.counter(
            "cxr_dicom_associations", "Calls to the DICOM port, by outcome", {"outcome": _ENDINGS}
        )

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        host, port = self._settings.dicom_host, self._settings.dicom_port
        tls, patience = self._settings.tls_of_node(), self._service.settings.stall_timeout
        try:
            server = await asyncio.start_server(
                self._connected,
                host,
                port,
                limit=dimse.LONGEST_PDU,
                ssl=tls,
                ssl_handshake_timeout=patience if tls else None,
            )
        except OSError as error:
            log.error(message := f"The DICOM port {port} cannot be opened: {error.strerror}.")
            raise errors.StartupError(message) from error
        log.info(f"DICOM node {self._settings.dicom_aet} on {host}:{port}" + ", TLS" * bool(tls))
        try:
            yield
        finally:
            server.close()
            await self._drain()

    async def _drain(self) -> None:
        """A film that is cut short was not acknowledged, so its sender still has it."""
        self._stopping = True
        for connection in self._connections - self._busy:
            connection.cancel()
        if self._connections:
            await asyncio.wait(self._connections, timeout=_SHUTDOWN_SECONDS)
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        association = Association(reader, writer, Pace(self._service.settings))
        host = (writer.get_extra_info("peername") or ["0.0.0.0"])[0]
        self._connections.add(connection := asyncio.create_task(self._attend(association, host)))
        connection.add_done_callback(self._connections.discard)

    async def _attend(self, association: Association, host: str) -> None:
        ending, fields = "broken", {"address": host}
        try:
            if not await association.await_peer(self._service.settings.stall_timeout):
                ending = ""  # a load balancer's probe
                return
            kind, encoded = await association.read_pdu()
            if kind != Pdu.REQUEST:
                raise Broken("it did not ask for an association")
            proposal = await asyncio.to_thread(dimse.decoded, lambda: Proposal(encoded))
            fields |= {"calling": proposal.calling, "called": proposal.called}
            full = self._established >= self._service.settings.max_requests
            rejection = proposal.rejection(host, self._settings)
            if rejection := rejection or (Rejection.TOO_MANY if full else None):
                ending = rejection.name.lower()
                log.warning("association rejected", extra={"fields": fields | {"reason": ending}})
                await association.send_pdu(rejection.pdu)
            else:
                await self._converse(association, proposal)
                ending = "released"
        except (Broken, OSError, errors.ClientLeft) as error:
            reason = str(error) if isinstance(error, Broken) else type(error).__name__
            log.warning("association broken", extra={"fields": fields | {"reason": reason}})
        except Exception:
            log.exception("association failed", extra={"fields": fields})
        finally:
            association.close(abort=ending == "broken")
            if ending:
                self._endings.labels(ending).inc()

    async def _converse(self, association: Association, proposal: Proposal) -> None:
        self._established += 1
        try:
            association.limit_pdus(proposal.longest_pdu)
            await association.send_pdu(proposal.acceptance)
            while not self._stopping:
                await association.await_peer(_IDLE_SECONDS)
                self._busy.add(asyncio.current_task())
                request = await association.read_command()
                if not (context := proposal.contexts.get(request.context)):
                    raise Broken("it used a presentation context that was not accepted")
                answer = await self._serve(association, request.fields, context)
                await association.send(_response(request, *answer))
                self._busy.discard(asyncio.current_task())
            await association.read_command()  # a last chance to release
            raise Broken("the service is stopping")
        except Released:
            await association.send_pdu(A_RELEASE_RP())
        finally:
            self._busy.discard(asyncio.current_task())
            self._established -= 1

    async def _serve(
        self, association: Association, fields: Dataset, context: PresentationContext
    ) -> tuple[Status, str]:
        has_data = fields.CommandDataSetType != dimse.NO_DATA_SET
        if fields.CommandField == dimse.C_ECHO and not has_data:
            return Status.SUCCESS, ""
        if fields.CommandField != dimse.C_STORE or not has_data:
            raise Broken("it asked for a service other than C-ECHO and C-STORE")
        receipt = await self._store(
            association, dimse.decoded(lambda: _file_start(fields, context))
        )
        # Whatever keeps a result from the archive, the sender must keep the film.
        status = Status.OUT_OF_RESOURCES if receipt.outcome == "rejected" else receipt.status
        return status, receipt.reason

    async def _store(self, association: Association, start: bytes) -> Receipt:
        data, size, request_id = Buffer(start), len(start), uuid4().hex
        pieces = association.read_data_set()
        with ExitStack() as stack:
            try:
                self._receiver.check_destination()
                ticket = stack.enter_context(self._service.admission.admit())
                async for piece in pieces:
                    if (size := size + len(piece)) <= MAX_BYTES:
                        data.extend(piece)
                    else:
                        data.truncate(MIB)  # the header is still wanted, to name what was refused
                    ticket.hold(len(data))
            except errors.Fault as fault:
                data.clear()
                stack.close()
                async for _ in pieces:  # no answer may be sent until all has come
                    pass
                return self._receiver.record(Receipt("failed", str(fault)), request_id)
            instance = Instance(data, size, ticket, request_id, cancelled=association.has_left)
            return await self._receiver.receive(instance)
