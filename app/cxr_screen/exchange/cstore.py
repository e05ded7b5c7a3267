"""The destination that takes results by C-STORE."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from io import BytesIO

from pydicom import Dataset, dcmread
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import build_context, dsutils
from pynetdicom.pdu import A_ASSOCIATE_AC, A_ASSOCIATE_RJ, A_ASSOCIATE_RQ, A_RELEASE_RQ
from pynetdicom.presentation import PresentationContext, negotiate_as_requestor
from pynetdicom.status import code_to_category

from cxr_screen.exchange import association as dimse
from cxr_screen.exchange.addresses import called_title
from cxr_screen.exchange.association import Association, Broken, Command, Pdu
from cxr_screen.exchange.objects import ANSWERS, SOP_CLASSES, Outgoing
from cxr_screen.exchange.settings import ExchangeSettings
from cxr_screen.exchange.statuses import STORED, Fate, NoAnswer, Verdict, verdict_on_failure
from cxr_screen.service.pace import Pace
from cxr_screen.settings import Settings

_SYNTAXES = (ExplicitVRLittleEndian, ImplicitVRLittleEndian)
_RELEASE_SECONDS = 1


def _relabel_as_implicit(dataset: Dataset) -> None:
    for tag in dataset.keys():  # noqa: SIM118, since iterating a dataset would decode its text
        if dataset.get_item(tag).VR == "SQ":
            for item in dataset[tag].value:
                _relabel_as_implicit(item)
    dataset.set_original_encoding(True, True)


def as_implicit(file: bytes) -> bytes:
    """The data set with each value's bytes untouched. Decoding a name could change it."""
    _relabel_as_implicit(dataset := dcmread(BytesIO(file)))
    encoded = dsutils.encode(dataset, True, True)
    assert encoded
    return encoded


class _Session:
    def __init__(self, association: Association, accepted: Iterable[PresentationContext]) -> None:
        self._association, self._message_id = association, 0
        # Of a class's contexts the last stays, which is the explicit one.
        ordered = sorted(accepted, key=lambda c: c.transfer_syntax[0] == ExplicitVRLittleEndian)
        self.contexts = {str(context.abstract_syntax): context for context in ordered}

    async def request(self, operation: int, sop_class: str, sent: Outgoing | None = None) -> int:
        """Gives the response's status."""
        context, fields = self.contexts[sop_class], Dataset()
        self._message_id += 1
        fields.AffectedSOPClassUID, fields.CommandField = sop_class, operation
        fields.MessageID, data_set = self._message_id, memoryview(b"")
        if sent:
            fields.AffectedSOPInstanceUID, fields.Priority = sent.sop_instance, 0
            data_set = memoryview(sent.file)[sent.start :]
            if context.transfer_syntax[0] == ImplicitVRLittleEndian:
                data_set = memoryview(await asyncio.to_thread(as_implicit, sent.file))
        await self._association.send(Command(context.context_id or 0, fields), data_set)
        self._association.pace.restart()
        answer = (await self._association.read_command()).fields
        answered = answer.CommandField, answer.get("MessageIDBeingRespondedTo")
        if answered != (operation | dimse.RESPONSE, self._message_id):
            raise Broken("it answered another request")
        return dimse.decoded(lambda: int(answer.Status))

    async def store(self, sent: Outgoing) -> Verdict:
        if sent.sop_class not in self.contexts:
            return Verdict(Fate.UNSUPPORTED, "its SOP class was not accepted")
        status = await self.request(dimse.C_STORE, sent.sop_class, sent)
        stored = code_to_category(status) in ("Success", "Warning") or status >> 12 == 0xB
        return STORED if stored else verdict_on_failure(status)


class CStoreDestination:
    """Opens one association for each attempt."""

    def __init__(self, settings: ExchangeSettings) -> None:
        url = settings.results_url
        assert url
        self._settings, self._called = settings, called_title(url)
        self._address = str(url.host).strip("[]"), url.port
        secure = url.scheme == "dicoms"
        self._tls = settings.tls_to_destination(ssl.create_default_context()) if secure else None
        self._slots = asyncio.Semaphore(settings.results_associations)
        self._limits = Settings.model_construct(
            stall_timeout=settings.results_timeout, upload_timeout=settings.results_deadline
        )

    async def _negotiate(self, association: Association, classes: Iterable[str]) -> _Session:
        request = dimse.introduction(self._settings.dicom_aet, self._called)
        # A context for each syntax, since an archive offered both in one may pick the poorer.
        proposed = [build_context(c, syntax) for c in sorted(classes) for syntax in _SYNTAXES]
        for index, context in enumerate(proposed):
            context.context_id = 2 * index + 1
        request.presentation_context_definition_list = proposed
        await association.send_pdu(A_ASSOCIATE_RQ(request))
        kind, encoded = await association.read_pdu()
        if kind == Pdu.REJECT:
            rejection = A_ASSOCIATE_RJ()
            dimse.decoded(lambda: rejection.decode(encoded))
            raise Broken(
                f"it rejected the association from {self._settings.dicom_aet} to {self._called}: "
                + dimse.decoded(lambda: rejection.reason_str)
            )
        if kind != Pdu.ACCEPT:
            raise Broken("it did not accept the association")

        def accepted() -> list[PresentationContext]:
            (pdu := A_ASSOCIATE_AC()).decode(encoded)
            answer = pdu.to_primitive()
            association.limit_pdus(answer.maximum_length_received)
            results = answer.presentation_context_definition_results_list
            return [
                context
                for context in negotiate_as_requestor(proposed, results)
                if context.result == 0 and context.transfer_syntax[0] in _SYNTAXES
            ]

        return _Session(association, dimse.decoded(accepted))

    @asynccontextmanager
    async def _session(self, classes: Iterable[str]) -> AsyncIterator[_Session]:
        association, released = None, False
        try:
            async with self._slots:
                async with asyncio.timeout(self._settings.results_timeout):
                    streams = await asyncio.open_connection(*self._address, ssl=self._tls)
                association = Association(*streams, Pace(self._limits))
                yield await self._negotiate(association, classes)
                with suppress(Broken, OSError):  # what was stored stays stored
                    async with asyncio.timeout(_RELEASE_SECONDS):
                        await association.send_pdu(A_RELEASE_RQ())
                        released = (await association.read_pdu())[0] == Pdu.RELEASED
        except Broken as error:
            raise NoAnswer(str(error)) from error
        except OSError as error:
            raise NoAnswer.because(error) from error
        finally:
            if association:
                association.close(abort=not released)

    async def store(self, objects: Sequence[Outgoing]) -> AsyncIterator[tuple[Outgoing, Verdict]]:
        # Some archives reject an association in which they accept nothing, and all take an echo.
        classes = {dimse.VERIFICATION, *(sent.sop_class for sent in objects)}
        async with self._session(classes) as session:
            for sent in objects:
                yield sent, await session.store(sent)

    async def examine(self) -> tuple[bool, str]:
        wanted = {k: c for k, c in SOP_CLASSES.items() if k in self._settings.results_objects}
        async with self._session({dimse.VERIFICATION, *wanted.values()}) as session:
            echoes = dimse.VERIFICATION in session.contexts
            status = await session.request(dimse.C_ECHO, dimse.VERIFICATION) if echoes else 0
        if status:
            return False, f"it answers C-ECHO with status {status:04X}"
        taken = [kind for kind in wanted if wanted[kind] in session.contexts]
        lacking = [f"{kind} ({UID(wanted[kind]).name})" for kind in wanted if kind not in taken]
        found = [
            "it answers C-ECHO" if echoes else "it offers no C-ECHO",
            *[f"takes {', '.join(taken)}"] * bool(taken),
            *[f"does not take {', '.join(lacking)}"] * bool(lacking),
        ]
        needed = set(ANSWERS).intersection(wanted) or set(wanted)
        return not needed.isdisjoint(taken), "; ".join(found)

    async def aclose(self) -> None:
        """No connection outlasts an attempt."""
