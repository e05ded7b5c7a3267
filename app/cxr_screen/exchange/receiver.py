"""Receives one DICOM instance: screens it, and acknowledges it once its results are delivered."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

from pydicom import config
from pydicom.uid import UID

from cxr_screen import errors
from cxr_screen.exchange import objects
from cxr_screen.exchange.delivery import Delivery, NotDelivered
from cxr_screen.exchange.objects import Outgoing
from cxr_screen.exchange.settings import ExchangeSettings
from cxr_screen.exchange.statuses import Status
from cxr_screen.exchange.tracing import Tracer
from cxr_screen.imaging.dicom import read_header
from cxr_screen.imaging.film import Header
from cxr_screen.imaging.identity import Source
from cxr_screen.imaging.limits import MIB, check_bytes
from cxr_screen.library.jobs import Job
from cxr_screen.logs import log
from cxr_screen.runtime.pool import Cancelled, never
from cxr_screen.runtime.shared import Buffer
from cxr_screen.service.admission import Ticket
from cxr_screen.service.service import Service

STATUSES = {
    "screened": Status.SUCCESS,
    "skipped": Status.SUCCESS,
    "not_analysed": Status.NOT_AS_ITS_CLASS,
    "undelivered": Status.OUT_OF_RESOURCES,
    "failed": Status.OUT_OF_RESOURCES,
    "rejected": Status.PROCESSING_FAILURE,
    "unreadable": Status.CANNOT_UNDERSTAND,
    "wrong_study": Status.WRONG_STUDY,
}


@dataclass
class Instance:
    data: Buffer  # emptied once it is screened
    size: int  # larger than `data` if it was cut off at the limit
    ticket: Ticket  # which holds `data`
    request_id: str
    study: str | None = None  # that the sender says it belongs to
    cancelled: Cancelled = never


class Receipt(NamedTuple):
    outcome: str
    reason: str = ""  # holds no patient data
    source: Source | None = None

    @property
    def status(self) -> Status:
        return STATUSES[self.outcome]


def _is_no_film(sop_class: str) -> bool:
    """Whether the standard gives this class to something other than a single picture."""
    name = UID(sop_class, config.IGNORE).name
    several = any(word in name for word in ("Multi-frame", "Video"))
    return name != sop_class and (several or "Image Storage" not in name)


class Receiver:
    def __init__(self, service: Service, settings: ExchangeSettings) -> None:
        self._service, self._settings = service, settings
        self._delivery = Delivery(settings) if settings.results_url else None
        wanted = objects.Selection(settings.results_objects, settings.results_negative_pictures)
        self._job = Job(wanted, settings.stow_tasks, with_preview=wanted.needs_preview)
        self.tracer = Tracer.of(service.settings, settings)
        # Results that wait get a quarter of the memory, so that a hung PACS leaves room for films.
        self._waiting, self._most_waiting = 0, service.settings.max_buffered_mib * MIB // 4
        self._instances = service.metrics.counter(
            "cxr_stow_instances",
            "Instances received by STOW-RS or C-STORE, by outcome",
            {"outcome": STATUSES},
        )
        service.metrics.gauge(
            "cxr_destination_dead", "1 while CXR_RESULTS_URL gives no answer"
        ).set_function(lambda: bool(self._delivery and self._delivery.dead))

    def check_destination(self) -> Delivery:
        if not self._delivery:
            raise errors.NoDestination(
                "CXR_RESULTS_URL is not set, so results would have nowhere to go."
            )
        return self._delivery

    async def receive(self, instance: Instance) -> Receipt:
        source = None
        try:
            header = await self._service.call(
                read_header, instance.data, cancelled=instance.cancelled
            )
            source = header.source
            receipt = await self._receive(instance, header)
        except errors.ClientLeft:
            self.record(Receipt("failed", "The sender left.", source), instance.request_id)
            raise
        except errors.Error as error:
            outcome = "unreadable" if isinstance(error, errors.Refusal) else "failed"
            receipt = Receipt(outcome, str(error))
        except NotDelivered as error:
            receipt = Receipt("rejected" if error.permanent else "undelivered", str(error))
        return self.record(receipt._replace(source=source), instance.request_id)

    def record(self, receipt: Receipt, request_id: str) -> Receipt:
        self._instances.labels(receipt.outcome).inc()
        fields = {"request_id": request_id, "outcome": receipt.outcome, "reason": receipt.reason}
        if self.tracer and (source := receipt.source):
            identifiers = {
                "accession": source.accession_number,
                "study": source.study_instance_uid,
                "instance": source.sop_instance_uid,
            }
            fields |= {name: self.tracer(value) for name, value in identifiers.items() if value}
        level = logging.WARNING if receipt.status else logging.INFO
        log.log(level, "instance", extra={"fields": fields})
        return receipt

    def _why_skipped(self, header: Header) -> str | None:
        if header.sideways:
            return "The header names a lateral or oblique view."
        if header.other_body_part:
            return f"The header names another body part: {header.other_body_part}."
        if header.for_processing and not self._settings.screen_for_processing:
            return "The film is FOR PROCESSING; its FOR PRESENTATION twin gets the result."
        return None

    async def _receive(self, instance: Instance, header: Header) -> Receipt:
        assert header.source
        if instance.study and instance.study != header.source.study_instance_uid:
            return Receipt("wrong_study", "The instance is not of the study in the URL.")
        if reason := header.unsuitable or self._why_skipped(header):
            return Receipt("skipped", reason)
        async with self.check_destination().turn():
            try:
                check_bytes(instance.size)
                results = await self._service.screen(instance.data, self._job, instance.cancelled)
            except errors.ClientLeft:
                raise
            except errors.Refusal as refusal:
                refusal.__traceback__ = None  # its frames hold the file
                return await self._refuse(instance, header, refusal)
            if not results:
                return Receipt("screened", "The settings choose no object for this film.")
            return Receipt("screened", await self._deliver(instance, results))

    async def _refuse(self, instance: Instance, header: Header, refusal: errors.Refusal) -> Receipt:
        """Only what is known to be no frontal chest film is let go quietly."""
        assert header.source
        reason = str(refusal)
        if not (header.says_chest and header.view):
            seen = isinstance(refusal, errors.NotFrontalChest)
            other = seen or _is_no_film(header.source.sop_class_uid)
            return Receipt("skipped" if other else "unreadable", reason)
        findings, version = self._settings.stow_tasks, self._service.screener.model_version
        reports = await self._service.call(objects.not_analysed, header, findings, reason, version)
        try:
            await self._deliver(instance, reports)
        except NotDelivered as error:
            if not error.permanent:
                raise
            return Receipt("unreadable", f"{reason} Its report failed: {error}.")
        return Receipt("not_analysed", reason)

    async def _deliver(self, instance: Instance, results: list[Outgoing]) -> str:
        """The results take the film's place in memory while they wait."""
        size, ticket = sum(len(sent.file) for sent in results), instance.ticket
        if self._waiting and self._waiting + size > self._most_waiting:
            raise NotDelivered("too many results are waiting for the destination")
        others = max(ticket.held - len(instance.data), 0)
        instance.data.clear()
        ticket.hold(others + size)
        self._waiting += size
        try:
            with self._service.timed("delivery"):
                return await self.check_destination().send(results)
        finally:
            self._waiting -= size
            ticket.hold(others)

    async def aclose(self) -> None:
        if self._delivery:
            await self._delivery.aclose()
