"""A STOW-RS receiver that acknowledges a film once its results are delivered."""

from fastapi import APIRouter, Depends, Request, Response
from pydicom import Dataset

from cxr_screen import errors
from cxr_screen.api import problems
from cxr_screen.api.access import require_key
from cxr_screen.api.inflating import inflated
from cxr_screen.api.uploads import admitted
from cxr_screen.exchange.receiver import STATUSES, Instance, Receipt, Receiver
from cxr_screen.exchange.statuses import Status
from cxr_screen.exchange.stow import DICOM_JSON

OUTCOMES = tuple(outcome for outcome, status in STATUSES.items() if status.failed)
_MOST_STRAYS = 1000  # a few compressed bytes can hold millions of empty parts

_REPLY = {DICOM_JSON: {"schema": {"type": "object"}}}
_UPLOAD = {
    "requestBody": {
        "required": True,
        "content": {"multipart/related": {"schema": {"type": "string", "format": "binary"}}},
    }
}
_REFUSALS = problems.documented(
    *(errors.InvalidRequest, errors.UnreadableImage, errors.Unauthorized, errors.UploadTimeout),
    *(errors.TooLarge, errors.UnsupportedFormat, errors.Overloaded, errors.NoDestination),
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


def _item(receipt: Receipt) -> tuple[str, Dataset]:
    """An instance's entry in the reply, and the sequence that it belongs in."""
    item, failed = Dataset(), receipt.status.failed
    if receipt.status:
        item.add_new("FailureReason" if failed else "WarningReason", "US", int(receipt.status))
    if not receipt.source:
        return "OtherFailuresSequence", item
    item.ReferencedSOPClassUID = receipt.source.sop_class_uid
    item.ReferencedSOPInstanceUID = receipt.source.sop_instance_uid
    return "FailedSOPSequence" if failed else "ReferencedSOPSequence", item


def _reply(receipts: list[Receipt]) -> Response:
    body = Dataset()
    body.RetrieveURL = None
    for name, item in map(_item, receipts):
        body.setdefault(name, []).value.append(item)
    # A warning leaves the status at 200, since Orthanc takes any other for a failure.
    failed = [receipt.status.failed for receipt in receipts]
    status = 200 if not any(failed) else 202 if not all(failed) else 409
    if status == 409 and any(receipt.status == Status.OUT_OF_RESOURCES for receipt in receipts):
        return Response(body.to_json(), 503, problems.RETRY_AFTER, DICOM_JSON)
    return Response(body.to_json(), status, media_type=DICOM_JSON)


async def _store(request: Request, study: str | None) -> Response:
    receiver: Receiver = request.app.state.receiver
    receiver.check_destination()
    receipts, strays = [], 0
    with inflated(request) as plain, admitted(plain) as upload:
        if upload.media_type != b"multipart/related" or not upload.boundary:
            raise errors.UnsupportedFormat(
                'Send multipart/related; type="application/dicom", with a boundary.'
            )
        async for part in upload.parts():
            instance = Instance(
                part.data, part.size, upload.ticket, request.state.request_id, study, upload.watch()
            )
            receipts.append(receipt := await receiver.receive(instance))
            if receipt.status.failed:
                request.state.outcome = receipt.outcome
            if (strays := strays + (not receipt.source)) > _MOST_STRAYS:
                raise errors.InvalidRequest(f"More than {_MOST_STRAYS} parts could not be read.")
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
