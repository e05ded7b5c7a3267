"""A client generated from the published spec, against the running service."""

import importlib
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import pytest

from cxr_screen.findings import FINDINGS
from tests.conftest import ROOT
from tests.forms import PLAIN


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    (folder / "config.yml").write_text("post_hooks: []")
    done = subprocess.run(
        [
            *(Path(sys.executable).parent / "openapi-python-client", "generate", "--meta", "none"),
            *("--path", ROOT / "openapi/openapi.json", "--config", folder / "config.yml"),
            *("--output-path", folder / "cxr_client"),
        ],
        capture_output=True,
        text=True,
    )
    warnings = [line for line in done.stderr.splitlines() if line.startswith(("WARNING", "ERROR"))]
    # STOW-RS is multipart/related, which only DICOMweb clients speak.
    assert (done.returncode, [line for line in warnings if "dicomweb" not in line]) == (0, [])
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield lambda name="": importlib.import_module(f"cxr_client{name}")


@pytest.fixture(scope="module")
def call(generated, server):
    def send(operation, data=PLAIN, as_form=False, **query):
        body = generated(".types").File(BytesIO(data), "film")
        body = generated(".models").FilmForm(body) if as_form else body
        module = generated(f".api.screening.{operation}")
        return module.sync(client=generated().Client(server.url), body=body, **query)

    return send


def test_results_are_typed_and_whole(call, generated, client, plain):
    result = call("screen_cardiomegaly", as_form=True)
    assert isinstance(result, generated(".models").CardiomegalyResult)
    assert (result.ctr.value, result.to_dict()) == (plain["ctr"]["value"], plain)
    layer = generated(".models").Layer.ACTIVATION
    every = client.post("/screen?preview=true&outlines=true&layer=activation", content=PLAIN)
    assert call("screen", preview=True, outlines=True, layer=layer).to_dict() == every.json()
    assert list(call("screen", findings=["covid"]).to_dict()["findings"]) == ["covid"]


def test_other_formats(call):
    assert call("report_overlay").payload.read(4) == b"\x89PNG"
    assert call("report_sr").payload.read(132)[128:] == b"DICM"
    assert call("report_fhir")["resourceType"] == "Bundle"


@pytest.mark.parametrize("operation", ["screen", "report_overlay", f"screen_{list(FINDINGS)[-1]}"])
def test_errors_are_problems(operation, call, generated):
    problem = call(operation, b"no film")
    assert (type(problem), problem.code) == (generated(".models").Problem, "unsupported_format")
