"""What is taken from a PACS, what is screened, and where the results go."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FilePath,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)
from pydantic_settings import NoDecode

from cxr_screen.errors import StartupError
from cxr_screen.exchange.addresses import Caller, DestinationUrl, ae_title
from cxr_screen.findings import named
from cxr_screen.settings import CommaSeparated, FromEnvironment, is_loopback

Kind = Literal["sr", "sc", "seg", "gsps"]


@contextmanager
def _loading(variables: str) -> Iterator[None]:
    try:
        yield
    except ssl.SSLError as error:
        raise StartupError(f"{variables}: not PEM, or the key is not the certificate's.") from error


class ExchangeSettings(FromEnvironment):
    stow_tasks: Annotated[tuple[str, ...], NoDecode, CommaSeparated, AfterValidator(named)] = (
        "cardiomegaly",
    )
    screen_for_processing: bool = False
    log_key: SecretStr | None = None

    results_url: DestinationUrl | None = None
    results_objects: Annotated[frozenset[Kind], NoDecode, CommaSeparated] = Field(
        default=frozenset({"sr", "sc"}), min_length=1
    )
    results_negative_pictures: bool = True
    results_token: SecretStr | None = None
    results_username: str | None = None
    results_password: SecretStr = SecretStr("")
    results_ca_bundle: FilePath | None = None
    results_certfile: FilePath | None = None
    results_keyfile: FilePath | None = None
    results_timeout: PositiveFloat = 8
    results_retries: int = Field(3, ge=0)
    results_deadline: PositiveFloat = 18
    results_associations: PositiveInt = 4

    dicom_port: int | None = Field(None, ge=1, le=65535)
    dicom_host: str = "127.0.0.1"
    dicom_aet: Annotated[str, AfterValidator(ae_title)] = "CXRSCREEN"
    dicom_callers: Annotated[
        tuple[Annotated[Caller, BeforeValidator(Caller.parse)], ...], NoDecode, CommaSeparated
    ] = ()
    dicom_certfile: FilePath | None = None
    dicom_keyfile: FilePath | None = None
    dicom_client_ca: FilePath | None = None

    @model_validator(mode="after")
    def _check_safe(self) -> Self:
        """A half-given TLS setting must not end in plain text that is taken for encrypted."""
        in_plain = self.results_url and self.results_url.scheme == "dicom"
        if in_plain and (self.results_ca_bundle or self.results_certfile):
            raise StartupError(
                "dicom:// is not encrypted. For TLS, write CXR_RESULTS_URL=dicoms://"
            )
        if self.results_keyfile and not self.results_certfile:
            raise StartupError("CXR_RESULTS_KEYFILE needs CXR_RESULTS_CERTFILE.")
        if (self.dicom_keyfile or self.dicom_client_ca) and not self.dicom_certfile:
            raise StartupError("TLS on the DICOM port needs CXR_DICOM_CERTFILE.")
        guarded = self.dicom_callers or self.dicom_client_ca or is_loopback(self.dicom_host)
        if self.dicom_port and not guarded:
            raise StartupError(
                "C-STORE has no password, so off loopback the DICOM port needs a list of callers, "
                "such as CXR_DICOM_CALLERS=PACS@10.0.0.5, or client certificates "
                "(CXR_DICOM_CLIENT_CA). To keep it on loopback, pass --dicom-host 127.0.0.1."
            )
        return self

    def tls_to_destination(self, usual: ssl.SSLContext) -> ssl.SSLContext:
        """A bundle takes the place of the authorities that `usual` trusts."""
        with _loading("CXR_RESULTS_CA_BUNDLE"):
            bundle = self.results_ca_bundle
            context = ssl.create_default_context(cafile=bundle) if bundle else usual
        if self.results_certfile:
            with _loading("CXR_RESULTS_CERTFILE, CXR_RESULTS_KEYFILE"):
                context.load_cert_chain(self.results_certfile, self.results_keyfile, "")
        return context

    def tls_of_node(self) -> ssl.SSLContext | None:
        if not self.dicom_certfile:
            return None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with _loading("CXR_DICOM_CERTFILE, CXR_DICOM_KEYFILE"):
            context.load_cert_chain(self.dicom_certfile, self.dicom_keyfile, "")
        if self.dicom_client_ca:
            with _loading("CXR_DICOM_CLIENT_CA"):
                context.load_verify_locations(self.dicom_client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
        return context
