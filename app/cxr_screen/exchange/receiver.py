"""Receives one DICOM instance: screens it, and acknowledges it once its results are delivered."""

from typing import NamedTuple

from cxr_screen import errors
from cxr_screen.exchange.delivery import Delivery
from cxr_screen.exchange.settings import ExchangeSettings
from cxr_screen.exchange.stow import Failure, NotStored
from cxr_screen.findings.assessment import Assessment
from cxr_screen.imaging.dicom import read_header
from cxr_screen.imaging.film import Header
from cxr_screen.imaging.limits import check_bytes
from cxr_screen.library.jobs import Job
from cxr_screen.logs import log
from cxr_screen.reports.formats import Report
from cxr_screen.reports.options import ReportOptions
from cxr_screen.runtime.pool import Cancelled, never
from cxr_screen.service.service import Service

_RESULTS = Report("sr"), Report("sc", ReportOptions(layer="none"))
_OUTCOMES = (
    *("screened", "not_analysed", "skipped", "undelivered", "rejected", "unreadable"),
    *("wrong_study", "failed"),
)


class Instance(NamedTuple):
    data: bytes | bytearray
    size: int  # larger than `data` if it was cut off at the limit
    request_id: str
    study: str | None = None  # that the sender says it belongs to
    cancelled: Cancelled = never


class Receipt(NamedTuple):
    outcome: str
    header: Header | None = None
    failure: Failure | None = None


def _results(assessment: Assessment) -> list[bytes]:
    return [report(assessment.only([name])) for name in assessment.results for report in _RESULTS]


def _not_analysed(header: Header, names: tuple[str, ...], reason: str, version: str) -> list[bytes]:
    from cxr_screen.reports.structured_report import not_analysed_report

    return [not_analysed_report(header, [name], reason, version) for name in names]


class Receiver:
    def __init__(self, service: Service, settings: ExchangeSettings) -> None:
        self._service, self._findings = service, settings.stow_tasks
        self._delivery = Delivery(settings) if settings.results_url else None
        self._instances = service.metrics.counter(
            "cxr_stow_instances",
            "Instances received by STOW-RS, by outcome",
            {"outcome": _OUTCOMES},
        )

    def check_destination(self) -> Delivery:
        if not self._delivery:
            raise errors.NoDestination(
                "CXR_RESULTS_URL is not set, so results would have nowhere to go."
            )
        return self._delivery

    async def receive(self, instance: Instance) -> Receipt:
        receipt = await self._receive(instance, self.check_destination())
        self._instances.labels(receipt.outcome).inc()
        return receipt

    async def _screen(self, instance: Instance, header: Header) -> tuple[str, list[bytes]]:
        """The outcome, and the objects to deliver."""
        try:
            check_bytes(instance.size)
            job = Job(_results, self._findings, with_preview=True)
            return "screened", await self._service.screen(instance.data, job, instance.cancelled)
        except errors.ClientLeft:
            raise
        except errors.Refusal as refusal:
            if not (header.says_chest and header.view):
                if isinstance(refusal, errors.NotFrontalChest | errors.UnsupportedFormat):
                    return "skipped", []
                raise
            reason, version = str(refusal), self._service.screener.model_version
        reports = await self._service.call(_not_analysed, header, self._findings, reason, version)
        return "not_analysed", reports

    async def _receive(self, instance: Instance, delivery: Delivery) -> Receipt:
        header = None
        try:
            header = await self._service.call(
                read_header, instance.data, cancelled=instance.cancelled
            )
            assert header.source
            if instance.study and instance.study != header.source.study_instance_uid:
                return Receipt("wrong_study", header, Failure.WRONG_STUDY)
            if header.unsuitable or header.sideways:
                return Receipt("skipped", header)
            outcome, objects = await self._screen(instance, header)
            if objects:
                with self._service.timed("delivery"):
                    await delivery.send(objects)
        except errors.ClientLeft:
            raise
        except errors.Refusal:
            return Receipt("unreadable", header, Failure.CANNOT_UNDERSTAND)
        except errors.Fault:
            return Receipt("failed", header, Failure.OUT_OF_RESOURCES)
        except NotStored as error:
            fields = {"request_id": instance.request_id}
            log.warning(f"results were not delivered: {error}", extra={"fields": fields})
            if error.permanent:
                return Receipt("rejected", header, Failure.PROCESSING)
            return Receipt("undelivered", header, Failure.OUT_OF_RESOURCES)
        return Receipt(outcome, header)

    async def aclose(self) -> None:
        if self._delivery:
            await self._delivery.close()
