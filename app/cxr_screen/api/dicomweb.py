"""A STOW-RS receiver that acknowledges a film once its results are delivered."""

from fastapi import APIRouter, Depends, Request, Response
from pydicom import Dataset

from cxr_screen import errors
from cxr_screen.api import problems
from cxr_screen.api.access import require_key
from cxr_screen.api.uploads import admitted
from cxr_screen.exchange.receiver import Instance, Receipt, Receiver
from cxr_screen.exchange.stow import DICOM_JSON, Failure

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


def _reply(receipts: list[Receipt]) -> Response:
    lists: dict[str, list[Dataset]] = {}
    for receipt in receipts:
        item, name = Dataset(), "OtherFailuresSequence"
        if source := receipt.header and receipt.header.source:
            item.ReferencedSOPClassUID = source.sop_class_uid
            item.ReferencedSOPInstanceUID = source.sop_instance_uid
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
    receiver: Receiver = request.app.state.receiver
    receiver.check_destination()
    receipts = []
    with admitted(request) as upload:
        if upload.media_type != b"multipart/related" or not upload.boundary:
            raise errors.UnsupportedFormat(
                'Send multipart/related; type="application/dicom", with a boundary.'
            )
        async for part in upload.parts():
            receipt = await receiver.receive(
                Instance(part.data, part.size, request.state.request_id, study, upload.watch())
            )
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
