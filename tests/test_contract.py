import json
import math
import os
import subprocess
import sys
from pathlib import Path

import cv2
import httpx
import numpy as np
import pytest

from benchmarks.films import dicom, picture
from cxr_screen import NOTICE
from cxr_screen.api.screen import ChosenBoth
from cxr_screen.findings import FINDINGS
from cxr_screen.main import create_app
from cxr_screen.reports.formats import FORMATS
from cxr_screen.settings import Settings
from tests.conftest import ROOT, metric
from tests.forms import FILM, GREY, PLAIN


def test_the_ctr_is_the_ratio_of_its_lines(plain):
    ctr = plain["ctr"]
    heart, thorax = (ctr[name]["end"][0] - ctr[name]["start"][0] for name in ("heart", "thorax"))
    assert ctr["value"] == pytest.approx(heart / thorax, abs=2e-4)
    assert ctr["interval"][0] < ctr["value"] < ctr["interval"][1]
    assert set(plain["models"]) == {"gra", "cnn", "mi_cnn", "encoder"}
    assert sum(plain["models"]["gra"]["scores"].values()) == pytest.approx(1, abs=1e-3)
    assert plain["notice"] == NOTICE


def test_a_wider_heart_measures_wider_and_is_flagged(screen, plain):
    height, width = GREY.shape
    x, y = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
    (left, level), (right, _) = plain["ctr"]["heart"]["start"], plain["ctr"]["heart"]["end"]
    offset = x - (left + right) / 2
    swell = np.exp(-((offset / (0.33 * width)) ** 4) - ((y - level) / (0.3 * height)) ** 2)
    result = screen(
        picture(cv2.remap(GREY, x - 0.45 * offset * swell, y, cv2.INTER_LINEAR)), view="PA"
    ).json()
    assert result["ctr"]["value"] > plain["ctr"]["value"] + 0.08
    assert result["probability"] > plain["probability"]
    assert (result["class"], result["level"]) == ("cardiomegaly", result["ctr"]["band"])


@pytest.mark.parametrize("task", ["cardiomegaly", "covid"])
def test_regions_add_up_to_the_logit_and_lie_on_the_film(task, screen):
    result = screen(PLAIN, task, layer="activation").json()
    regions, answer = result["regions"], result["models"]["mi_cnn"]
    assert [region["id"] for region in regions] == [f"R{n}" for n in range(1, 17)]
    assert sum(region["contribution"] for region in regions) + answer["bias"] == pytest.approx(
        answer["logit"], abs=1e-4
    )
    boxes = np.array([region["box"] for region in regions])
    assert boxes.min() >= 0
    assert (boxes[:, :2] + boxes[:, 2:] <= np.add(FILM.shape[::-1], 0.01)).all()
    assert sum(np.size(panel["values"]) for panel in result["activation"]) == 40 * 40


def test_the_bias_is_the_networks_and_not_the_films(screen, plain):
    other = screen(picture(GREY[:, ::-1])).json()["models"]["mi_cnn"]
    assert other["logit"] != plain["models"]["mi_cnn"]["logit"]
    assert other["bias"] == pytest.approx(plain["models"]["mi_cnn"]["bias"], abs=1e-4)


def test_the_right_lung_is_on_the_left_of_the_picture(screen):
    regions = screen(PLAIN, "covid").json()["regions"]
    starts = {
        lung: [r["box"][0] for r in regions if r["lung"] == lung] for lung in ("right", "left")
    }
    assert len(starts["right"]) == 8
    assert max(starts["right"]) < min(starts["left"])


def test_the_view_comes_from_the_request_then_the_header_then_the_image(screen):
    on_ap = dicom(FILM, ViewPosition="AP")
    assert screen(on_ap, view="PA").json()["view"] == {"value": "PA", "source": "request"}
    assert screen(on_ap).json()["view"] == {"value": "AP", "source": "header"}
    assert screen(picture(GREY)).json()["view"] == {"value": "PA", "source": "image"}


@pytest.mark.parametrize("task", ["cardiomegaly", "covid"])
def test_a_child_is_indeterminate(task, screen, plain):
    result = screen(dicom(FILM, PatientAge="011Y"), task).json()
    assert result["class"] == "indeterminate"
    assert "under 12" in result["reason"]
    if task == "cardiomegaly":
        assert (result["ctr"]["value"], result["ctr"]["band"]) == (plain["ctr"]["value"], None)


def test_a_chest_wall_off_the_film_is_indeterminate(screen, plain):
    result = screen(picture(GREY[:, round(plain["ctr"]["thorax"]["start"][0]) + 60 :])).json()
    assert (result["class"], result["warnings"][0]["code"]) == ("indeterminate", "border_cut_off")


@pytest.mark.parametrize(
    "content_type",
    [
        "application/dicom",
        "application/x-www-form-urlencoded",
        "multipart/form-data",
        "application/json",
    ],
)
def test_a_raw_body_of_any_type(content_type, client, plain):
    assert (
        client.post(
            "/screen/cardiomegaly", content=PLAIN, headers={"Content-Type": content_type}
        ).json()
        == plain
    )


def test_a_form_and_a_chunked_body(client, plain):
    assert (
        client.post("/screen/cardiomegaly", data={"a": "b"}, files={"file": PLAIN}).json() == plain
    )
    assert (
        client.post("/screen/cardiomegaly", content=iter([PLAIN[:999], PLAIN[999:]])).json()
        == plain
    )
    for files in ([("image", PLAIN)], [("file", PLAIN)] * 2):
        assert (
            "one field named `file`" in client.post("/screen/covid", files=files).json()["detail"]
        )


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("*/*", "application/json"),
        ("image/png", "image/png"),
        ("application/dicom", "application/dicom"),
        ("image/png;q=0.2, application/fhir+json", "application/fhir+json"),
    ],
)
def test_accept_picks_the_format(accept, expected, client):
    assert (
        client.post("/screen/covid", content=PLAIN, headers={"Accept": accept}).headers[
            "content-type"
        ]
        == expected
    )


def test_screen_gives_what_each_findings_route_gives(client, screen):
    query = {"outlines": True, "layer": "activation"}
    every = client.post("/screen", content=PLAIN, params=query).json()
    assert every == {"findings": {name: screen(PLAIN, name, **query).json() for name in FINDINGS}}
    assert set(every["findings"]["covid"]["outlines"]) == {"heart", "left lung", "right lung"}
    assert every["findings"]["covid"]["preview"] is None
    assert list(client.post("/screen?findings=covid", content=PLAIN).json()["findings"]) == [
        "covid"
    ]


@pytest.mark.parametrize("name", FORMATS)
def test_screen_decodes_once_in_every_format(name, client, server):
    before = metric(server.url, "cxr_stage_seconds_count", stage="decode")
    reply = client.post("/screen", content=PLAIN, params={"format": name})
    assert reply.headers["content-type"] == FORMATS[name].media_type
    assert metric(server.url, "cxr_stage_seconds_count", stage="decode") == before + 1


def test_the_source_names_the_patient_only_with_a_preview(screen):
    file = dicom(FILM, PatientID="P7", AccessionNumber="A1", SOPInstanceUID="1.2.3")
    source = screen(file).json()["source"]
    assert (source["sop_instance_uid"], source["accession_number"]) == ("1.2.3", "A1")
    assert (source["patient_id"], source["patient_name"]) == (None, None)
    assert screen(file, preview=True).json()["source"]["patient_id"] == "P7"
    assert screen(picture(GREY)).json()["source"] is None


def test_age_and_spacing_override_the_header(screen, plain):
    assert screen(PLAIN, age=0).json()["class"] == "indeterminate"
    assert screen(dicom(FILM, PatientAge="004Y"), age=40).json()["class"] == plain["class"]
    ctr = screen(dicom(FILM, PixelSpacing=[0.3, 0.3]), spacing=0.4).json()["ctr"]
    pixels = math.dist(ctr["heart"]["start"], ctr["heart"]["end"])
    assert (ctr["spacing"], ctr["heart"]["mm"]) == ("request", pytest.approx(pixels * 0.4, abs=0.1))


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("/covid?veiw=AP", "`veiw`"),
        ("/covid?findings=covid", "`findings`"),
        ("/covid?view=AP&view=PA", "`view`"),
        ("?age=nan", "`age`"),
        ("?spacing=0", "`spacing`"),
        ("?findings=tumour", "cardiomegaly"),
        ("?findings=", "cardiomegaly"),
    ],
)
def test_a_wrong_query_is_named(query, named, client):
    problem = client.post(f"/screen{query}", content=PLAIN).json()
    assert (problem["status"], named in problem["detail"]) == (400, True)


def test_mistakes_are_problem_replies(client, screen):
    for reply, code in (
        (screen(PLAIN, view="sideways"), "invalid_request"),
        (client.get("/nowhere"), "not_found"),
        (client.get("/screen/covid"), "method_not_allowed"),
    ):
        assert (reply.headers["content-type"], reply.json()["code"]) == (
            "application/problem+json",
            code,
        )


def test_status_routes(client, plain):
    assert (
        client.get("/health/live").json() == client.get("/health/ready").json() == {"status": "ok"}
    )
    models = client.get("/models").json()
    assert (models["device"], models["model_version"]) == ("cpu", plain["model_version"])


def test_the_docs_show_a_real_reply_and_every_option(plain):
    page = (ROOT / "docs/api.md").read_text()
    example = json.loads(page.split("```json")[1].split("```")[0])
    assert FINDINGS["cardiomegaly"].result(**example).model_dump(mode="json") == example
    assert example.keys() == plain.keys()
    assert [name for name in (*ChosenBoth.model_fields, *FORMATS) if f"`{name}`" not in page] == []
    operations = (ROOT / "docs/operations.md").read_text()
    assert [name for name in Settings.model_fields if f"CXR_{name.upper()}" not in operations] == []


def test_the_published_spec_is_current():
    assert (
        json.loads((ROOT / "openapi/openapi.json").read_text()) == create_app(Settings()).openapi()
    ), "run `make openapi`"


def test_schemathesis_finds_no_reply_outside_the_spec(server, tmp_path):
    # STOW-RS answers 503 by design without a destination; test_dicomweb covers it with one.
    run_schemathesis(server.url, tmp_path, "--exclude-path-regex", "dicomweb")


def run_schemathesis(url, folder, *options):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    checks += ",response_schema_conformance"
    command = [
        Path(sys.executable).parent / "schemathesis",
        "run",
        f"{url}/openapi.json",
        "--checks",
        checks,
    ]
    done = subprocess.run(
        [*command, "--seed", "1", "--max-examples", "30", *options],
        cwd=folder,
        env=os.environ
        | {"SCHEMATHESIS_HOOKS": "tests.schemathesis_hooks", "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("task", ["cardiomegaly", "covid"])
def test_results_match_the_spec(task, server):
    import schemathesis

    operation = schemathesis.openapi.from_url(f"{server.url}/openapi.json")[f"/screen/{task}"][
        "POST"
    ]
    reply = httpx.post(f"{server.url}/screen/{task}?preview=true&layer=activation", content=PLAIN)
    assert reply.status_code == 200
    operation.validate_response(reply)
