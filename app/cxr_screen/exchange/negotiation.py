"""Whom the DICOM node lets in, and what it agrees to take."""

from enum import Enum

from pydicom import uid
from pynetdicom import build_context
from pynetdicom.pdu import A_ASSOCIATE_AC, A_ASSOCIATE_RJ, A_ASSOCIATE_RQ
from pynetdicom.pdu_primitives import A_ASSOCIATE
from pynetdicom.presentation import PresentationContext, negotiate_as_acceptor

from cxr_screen.exchange import association as dimse
from cxr_screen.exchange.settings import ExchangeSettings
from cxr_screen.imaging.dicom_pixels import READABLE_SYNTAXES


class Rejection(Enum):
    """An A-ASSOCIATE-RJ's result, source and reason (PS3.8, 9.3.4)."""

    UNKNOWN_CALLER = (1, 1, 3)
    WRONG_CALLED_TITLE = (1, 1, 7)
    TOO_MANY = (2, 3, 2)

    @property
    def pdu(self) -> A_ASSOCIATE_RJ:
        pdu = A_ASSOCIATE_RJ()
        pdu.result, pdu.source, pdu.reason_diagnostic = self.value
        return pdu


def _is_served(sop_class: uid.UID) -> bool:
    """Any object is taken, so that a study's dose report does not hold up its film."""
    unknown = not sop_class.keyword  # private, or newer than our tables
    stored = "Storage" in sop_class.name and "Commitment" not in sop_class.name
    return unknown or stored or sop_class == dimse.VERIFICATION


def _answer(proposed: PresentationContext) -> PresentationContext:
    """The sender's first syntax that we read, since it knows how its file is stored."""
    sop_class, supported = proposed.abstract_syntax, []
    if sop_class and _is_served(sop_class):
        readable = [syntax for syntax in proposed.transfer_syntax if syntax in READABLE_SYNTAXES]
        supported = [build_context(sop_class, next(iter(readable), uid.ImplicitVRLittleEndian))]
    return negotiate_as_acceptor([proposed], supported)[0][0]


class Proposal:
    def __init__(self, encoded: bytes) -> None:
        (pdu := A_ASSOCIATE_RQ()).decode(encoded)
        request: A_ASSOCIATE = pdu.to_primitive()
        self.calling, self.called = request.calling_ae_title, request.called_ae_title
        self.longest_pdu = request.maximum_length_received
        answers = [_answer(context) for context in request.presentation_context_definition_list]
        self.contexts = {answer.context_id: answer for answer in answers if answer.result == 0}
        acceptance = dimse.introduction(self.calling, self.called)
        acceptance.result, acceptance.presentation_context_definition_results_list = 0, answers
        self.acceptance = A_ASSOCIATE_AC(acceptance)

    def rejection(self, host: str, settings: ExchangeSettings) -> Rejection | None:
        callers = settings.dicom_callers
        if callers and not any(caller.matches(self.calling, host) for caller in callers):
            return Rejection.UNKNOWN_CALLER
        return Rejection.WRONG_CALLED_TITLE if self.called != settings.dicom_aet else None
