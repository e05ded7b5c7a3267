"""A STOW-RS receiver that acknowledges a film once its results are delivered."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from fastapi import APIRouter, Depends, Request, Response
from pydicom import Dataset

from cxr_screen import errors
from cxr_screen.api import problems
from cxr_screen.api.access import require_key
from cxr_screen.api.delivery import Delivery
from cxr_screen.api.service import Service
from cxr_screen.api.uploads import Part
from cxr_screen.imaging.film import Header
from cxr_screen.imaging.limits import check_bytes
from cxr_screen.logs import log
from cxr_screen.reports.render import Report
from cxr_screen.screening.screener import Stage
from cxr_screen.stow import DICOM_JSON, Failure, NotStored

_RESULTS = Report("sr"), Report("sc", layer="none")
_REPLY = {DICOM_JSON: {"schema": {"type": "object"}}}
_UPLOAD = {
    "requestBody": {
        "required": True,
        "content": {"multipart/related": {"schema": {"type": "string", "format": "binary"}}},
    }
}
_REFUSALS = problems.documented(
    *(errors.InvalidRequest, errors.UnreadableImage, errors.Unauthorized, errors.UploadTimeout),
    *(errors.UnsupportedFormat, errors.Overloaded, errors.NoDestination),
)
_REFUSALS[503]["content"] = _REFUSALS[503]["content"] | _REPLY

router = APIRouter(
    tags=["DICOMweb"],
    dependencies=[Depends(require_key)],
    default_response_class=Response,
    responses={
        200: {"description": "Every instance was processed (not archived)", "content": _REPLY},
        202: {"description": "Some instances failed", "content": _REPLY},
        409: {"description": "Every instance failed, for good", "content": _REPLY},
        **_REFUSALS,
        "4XX": problems.documented(errors.InvalidRequest)[400],
    },
)


class Receipt(NamedTuple):
    outcome: str
    header: Header | None = None
    failure: Failure | None = None


def _results(service: Service, part: Part, header: Header, stage: Stage) -> tuple[str, list[bytes]]:
    """The outcome, and the objects to deliver."""
    tasks, instances = service.settings.stow_tasks, list[bytes]()
    try:
        check_bytes(part.size)
        for task in tasks:
            screening = service.screener.screen(part.data, task, with_preview=True, stage=stage)
            with stage("report"):
                instances += [report.render(screening) for report in _RESULTS]
            service.metrics.count(screening)
    except errors.ClientLeft:
        raise
    except errors.Refusal as refusal:
        if not (header.says_chest and header.view):
            if isinstance(refusal, errors.NotFrontalChest | errors.UnsupportedFormat):
                return "skipped", []
            raise
        from cxr_screen.reports.structured_report import not_analysed_report

        version = service.screener.store.manifest.version
        return "not_analysed", [
            not_analysed_report(header, task, str(refusal), version) for task in tasks
        ]
    return "screened", instances


async def _receive(
    service: Service,
    delivery: Delivery,
    part: Part,
    study: str | None,
    request_id: str,
    client_left: Callable[[], bool],
) -> Receipt:
    header = None
    try:
        header = await service.work(lambda _: service.screener.read_header(part.data), client_left)
        if study and study != header.identity["StudyInstanceUID"]:
            return Receipt("wrong_study", header, Failure.WRONG_STUDY)
        if header.unsuitable or header.sideways:
            return Receipt("skipped", header)
        outcome, instances = await service.work(
            partial(_results, service, part, header), client_left
        )
        if instances:
            with service.timed("delivery"):
                await delivery.send(instances)
    except errors.ClientLeft:
        raise
    except errors.Refusal:
        return Receipt("unreadable", header, Failure.CANNOT_UNDERSTAND)
    except NotStored as error:
        log.warning(
            f"results were not delivered: {error}", extra={"fields": {"request_id": request_id}}
        )
        if error.permanent:
            return Receipt("rejected", header, Failure.PROCESSING)
        return Receipt("undelivered", header, Failure.OUT_OF_RESOURCES)
    return Receipt(outcome, header)


def _reply(receipts: list[Receipt]) -> Response:
    lists: dict[str, list[Dataset]] = {}
    for receipt in receipts:
        item, name = Dataset(), "OtherFailuresSequence"
        if receipt.header:
            item.ReferencedSOPClassUID = receipt.header.identity["SOPClassUID"]
            item.ReferencedSOPInstanceUID = receipt.header.identity["SOPInstanceUID"]
            name = "FailedSOPSequence" if receipt.failure else "ReferencedSOPSequence"
        if receipt.failure:
            item.FailureReason = int(receipt.failure)
        lists.setdefault(name, []).append(item)
    body = Dataset()
    body.RetrieveURL = None
    for name, items in lists.items():
        body.add_new(name, "SQ", items)
    failures = [receipt.failure for receipt in receipts]
    status = 200 if not any(failures) else 202 if not all(failures) else 409
    if status == 409 and Failure.OUT_OF_RESOURCES in failures:
        return Response(body.to_json(), 503, problems.RETRY_AFTER, DICOM_JSON)
    return Response(body.to_json(), status, media_type=DICOM_JSON)


async def _store(request: Request, study: str | None) -> Response:
    service, receipts = Service.of(request), []
    if not service.delivery:
        raise errors.NoDestination(
            "CXR_RESULTS_URL is not set, so results would have nowhere to go."
        )
    with service.admit(request) as upload:
        if upload.media_type != b"multipart/related" or not upload.boundary:
            raise errors.UnsupportedFormat(
                'Send multipart/related; type="application/dicom", with a boundary.'
            )
        async for part in upload.parts():
            receipt = await _receive(
                service, service.delivery, part, study, request.state.request_id, upload.watch()
            )
            service.metrics.stow_instances.labels(receipt.outcome).inc()
            receipts.append(receipt)
            if receipt.failure:
                request.state.outcome = receipt.outcome
    if not receipts:
        raise errors.InvalidRequest("The request holds no instances.")
    return _reply(receipts)


@router.post("/dicomweb/studies", openapi_extra=_UPLOAD)
async def store_instances(request: Request) -> Response:
    """Screens each frontal chest film, and sends its results to CXR_RESULTS_URL."""
    return await _store(request, None)


@router.post("/dicomweb/studies/{uid}", openapi_extra=_UPLOAD)
async def store_instances_of_study(request: Request, uid: str) -> Response:
    """The same, failing any instance of another study."""
    return await _store(request, uid)
