"""What is screened for a PACS, and where the results go."""

from typing import Annotated

from pydantic import AfterValidator, Field, FilePath, HttpUrl, PositiveFloat, SecretStr
from pydantic_settings import NoDecode

from cxr_screen.findings import named
from cxr_screen.settings import CommaSeparated, FromEnvironment


class ExchangeSettings(FromEnvironment):
    stow_tasks: Annotated[tuple[str, ...], NoDecode, CommaSeparated, AfterValidator(named)] = (
        "cardiomegaly",
    )
    results_url: HttpUrl | None = None
    results_token: SecretStr | None = None
    results_username: str | None = None
    results_password: SecretStr = SecretStr("")
    results_ca_bundle: FilePath | None = None
    results_timeout: PositiveFloat = 8
    results_retries: int = Field(3, ge=0)
    results_deadline: PositiveFloat = 18
