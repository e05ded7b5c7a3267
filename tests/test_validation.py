"""`cxr-screen validate`, and the site file that it writes."""

import json
import re
import shutil

import httpx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.films import dicom
from benchmarks.processes import service
from cxr_screen import cli
from cxr_screen.errors import StartupError
from cxr_screen.findings import FINDINGS
from cxr_screen.library.site import Site
from cxr_screen.validation.tuning import Goal, threshold_for
from tests.conftest import metric
from tests.forms import FILM, PLAIN
from tests.test_batches import STORED
from tests.test_cli import command, fill

COUNT = 400
RANDOM = np.random.default_rng(0)
SICK = np.arange(COUNT) // 2 % 4 == 0
# With these two spreads the score is the true log-odds at even prior odds.
SCORES = (1 / (1 + np.exp(-RANDOM.normal(np.where(SICK, 2, -2), 2)))).round(4)
RATIOS = RANDOM.uniform(0.4, 0.6, COUNT).round(3)
ERRORS = np.resize([0.03, -0.01, 0.01, 0.01], COUNT)
ANSWERED = np.arange(COUNT) >= 10  # two are refused, and eight indeterminate


def row(number, version):
    name = f"Smith John/<b>{number}.png"
    if number < 2:
        return {"file": name, "error": {"code": "not_frontal_chest"}}
    ratio, definite = RATIOS[number] + ERRORS[number], bool(ANSWERED[number])
    class_ = "cardiomegaly" if SCORES[number] >= 0.5 else "normal"
    return {
        "file": name,
        "class": class_ if definite else "indeterminate",
        "probability": SCORES[number],
        "ctr": {"value": ratio, "interval": [ratio - 0.02, ratio + 0.02], "measured": definite},
        "view": {"value": "AP" if number % 2 else "PA"},
        "model_version": version,
    }


def batch(folder, version="abc"):
    lines = [json.dumps(row(number, version)) for number in range(COUNT)]
    lines.append(json.dumps(row(20, version) | {"file": "unlabelled.png"}))
    labels = ["file,patient,cardiomegaly,ctr,sex,age", "lost.png,,1,,,"]
    labels += [
        f"<b>{n}.png,{n // 2},{SICK[n]},{RATIOS[n]},{'MF'[n % 2]},{n % 90}" for n in range(COUNT)
    ]
    files = {"results.jsonl": lines, "labels.csv": labels}
    return fill(folder, {name: "\n".join(text).encode() for name, text in files.items()})


@pytest.fixture
def validate(tmp_path, monkeypatch):
    """In this process, so that only films cost a start."""
    monkeypatch.chdir(batch(tmp_path))
    monkeypatch.setattr(cli, "configure_logging", lambda _: None)

    def run(*options, source="results.jsonl", status=0):
        words = ["validate", source, "--labels", "labels.csv", "--json", "figures.json", *options]
        monkeypatch.setattr("sys.argv", ["cxr-screen", *map(str, words)])
        with pytest.raises(SystemExit, match=f"^{status}$"):
            cli.main()
        return None if status else json.loads((tmp_path / "figures.json").read_text())

    return run


def test_the_figures_are_those_of_the_table(validate):
    found = validate()
    heart, sick, scores = found["cardiomegaly"], SICK[ANSWERED], SCORES[ANSWERED]
    flagged = scores >= 0.5
    expected = {
        "auc": (np.sign(scores[sick, None] - scores[~sick]).mean() + 1) / 2,
        "sensitivity": flagged[sick].mean(),
        "specificity": 1 - flagged[~sick].mean(),
        "ppv": sick[flagged].mean(),
        "npv": 1 - sick[~flagged].mean(),
        "no_answer": 10 / COUNT,
    }
    assert {key: heart[key]["value"] for key in expected} == pytest.approx(expected, abs=1e-6)
    assert (heart["auc"]["patients"], heart["refused"], heart["too_few"]) == (195, 2, False)
    assert sum(heart["confusion"].values()) == COUNT
    assert heart["groups"]["view"]["AP"]["auc"] == heart["groups"]["sex"]["F"]["auc"]
    assert heart["groups"]["age"]["80 and over"]["too_few"]
    bins = [(b["expected"], *b["observed"]["interval"]) for b in heart["calibration"]]
    assert sum(low <= expected <= high for expected, low, high in bins) >= 9

    ctr, errors = found["ctr"], ERRORS[ANSWERED]
    assert ctr["bias"]["value"] == pytest.approx(errors.mean(), abs=1e-6)
    assert ctr["mean_absolute_error"]["value"] == pytest.approx(abs(errors).mean(), abs=1e-6)
    assert ctr["interval_coverage"]["value"] == pytest.approx((errors < 0.02).mean(), abs=1e-6)
    assert np.ptp(ctr["limits_of_agreement"]) == pytest.approx(3.92 * errors.std(), abs=1e-3)


def test_the_report_stands_alone_and_keeps_text_as_text(validate, tmp_path):
    validate()
    page = (tmp_path / "report.html").read_text()
    assert not re.search(r"Smith|<img|<script|https?:|<b>\d+\.png", page)
    assert all(words in page for words in ("&lt;b&gt;0.png", "row 2: lost.png", "unlabelled.png"))
    assert page.count("<svg") == 3


def test_tuning_meets_its_goal_at_the_stated_prevalence(validate, tmp_path, monkeypatch):
    options = "--tune", "site.json", "--specificity", "95%", "--prevalence", "cardiomegaly=0.05"
    tuned = validate(*options)["cardiomegaly"]["tuned"]
    found, cleared, ppv, _ = (figure["value"] for figure in tuned["cross_validated"].values())
    flagged = 0.05 * found + 0.95 * (1 - cleared)
    assert cleared == pytest.approx(0.95, abs=0.01)
    assert ppv == pytest.approx(0.05 * found / flagged, abs=1e-4)
    assert tuned["baseline"]["shares"]["cardiomegaly"] == pytest.approx(flagged, abs=0.01)

    monkeypatch.setenv("CXR_SITE", "site.json")
    applied = validate(*options)["cardiomegaly"]["specificity"]["value"]
    assert applied == pytest.approx((tuned["threshold"] > SCORES)[ANSWERED & ~SICK].mean())
    assert applied >= 0.95
    assert "site.json@" in (tmp_path / "report.html").read_text()


def test_a_goal_that_the_cases_cannot_support_is_told(validate, capsys):
    validate("--tune", "site.json", "--sensitivity", "0.9999")
    assert "short of the" in capsys.readouterr().err


@given(
    st.sampled_from(["sensitivity", "specificity"]), st.floats(0.5, 0.99), st.integers(12, COUNT)
)
def test_a_threshold_meets_its_goal_on_the_films_that_it_was_picked_on(rate, value, count):
    sick, scores = SICK[:count], SCORES[:count].round(1) * 0.99  # with many ties
    flagged = scores.round(4) >= threshold_for(Goal(rate, value), sick, scores)
    assert (flagged[sick] if rate == "sensitivity" else ~flagged[~sick]).mean() >= value


@pytest.mark.parametrize("name", ["cardiomegaly.csv", "covid.jsonl"])
def test_a_few_of_0_1_0s_rows_are_read_but_not_judged_or_tuned(name, validate, tmp_path, capsys):
    task = name.split(".")[0]
    fill(tmp_path, {"labels.csv": f"file,{task}\na.dcm,0\n=b;é.png,1\nbad.dcm,1\n".encode()})
    cells = validate(source=STORED / name)[task]["confusion"]
    assert {cell for cell in cells if cells[cell] == 1} == {
        *("true_negative", "false_negative", "unanswered_positive")
    }
    validate("--tune", "site.json", source=STORED / name, status=2)
    assert f"Too few cases to judge {task}" in (tmp_path / "report.html").read_text()
    assert "Too few cases to tune" in capsys.readouterr().err
    assert not (tmp_path / "site.json").exists()


def test_a_row_that_was_cut_is_not_read_as_whole(validate, tmp_path, capsys):
    text = (STORED / "covid.csv").read_bytes()
    fill(tmp_path, {"cut.csv": text[: text.index(b"0.4067") + 3]})
    validate(source="cut.csv", status=2)
    assert "row 3" in capsys.readouterr().err


@pytest.mark.parametrize("option", ["-o", "--json", "--tune"])
def test_an_output_replaces_nothing_but_its_own_kind(option, validate, tmp_path):
    for name in ("labels.csv", "results.jsonl", shutil.copy(STORED / "covid.csv", tmp_path)):
        before = (tmp_path / name).read_bytes()
        validate(option, name, status=2)
        assert (tmp_path / name).read_bytes() == before


def test_a_folder_and_its_batch_give_the_same_figures_and_no_name(validate, tmp_path):
    facts = {
        "PatientName": "Quill^Ada",
        "PatientSex": "F",
        "PatientAge": "061Y",
        "PatientID": "Q77",
    }
    films = {
        f"films/Quill/{n}_AdaQuill.dcm": dicom(
            FILM,
            AccessionNumber=f"0{n}",
            SOPInstanceUID=f"1.2.{n}",
            Manufacturer="<i>Acme",
            **facts,
        )
        for n in (1, 2, 3)
    }
    fill(tmp_path, films | {"labels.csv": b"accession;covid;CTR\n1;ja;0,3\n2;nein;0,8\n"})
    direct = validate(source="films")
    assert not re.search("(?i)quill|Q77|<img|<i>", (tmp_path / "report.html").read_text())
    assert direct["covid"]["auc"]["patients"] == 1
    assert [*map(list, direct["covid"]["groups"].values())] == [
        ["PA"],
        ["F"],
        ["60 to 79"],
        ["<i>Acme"],
    ]

    assert command("screen", "films", "--task", "all", "-o", "all.csv").returncode == 0
    assert validate("--overlays", source="all.csv") == direct
    assert (tmp_path / "report.html").read_text().count('<img src="data:image/jpeg') == 3


def test_a_site_file_is_refused_for_other_models_and_when_it_is_wrong(validate, tmp_path):
    validate("--tune", path := tmp_path / "site.json")
    text = path.read_text()
    assert Site.load(path, "abc").name.startswith("site.json@")
    changes = {
        "fitted on models other": ('"abc"', '"other"'),
        "version": ('"version": 1', '"version": 2'),
        "threshold": ('"threshold": 0', '"threshold": 7'),
        "names no finding": ('"cardiomegaly": {', '"heart": {'),
        "not a site file": ("{", ""),
    }
    for message, change in changes.items():
        path.write_text(text.replace(*change))
        with pytest.raises(StartupError, match=message):
            Site.load(path, "abc")


def test_a_site_file_decides_the_class_behind_each_door(validate, tmp_path, client, monkeypatch):
    usual = client.post("/screen", content=PLAIN).json()["findings"]
    batch(fill(tmp_path, {"a.dcm": PLAIN}), usual["covid"]["model_version"])
    validate("--tune", path := tmp_path / "site.json")
    site, was_normal = (
        json.loads(path.read_text()),
        {n: usual[n]["class"] == "normal" for n in usual},
    )
    for name, result in usual.items():
        threshold = result["probability"] + 0.0001 * (not was_normal[name])
        site["findings"][name] = site["findings"].get(name, {}) | {"threshold": threshold}
    path.write_text(json.dumps(site))

    monkeypatch.setenv("CXR_SITE", str(path))
    with service(CXR_DEVICE="cpu", CXR_WORKERS=1) as server:
        found = httpx.post(f"{server.url}/screen", content=PLAIN, timeout=60).json()["findings"]
        named = httpx.get(f"{server.url}/models", timeout=60).json()["site"]
        assert metric(server.url, "cxr_site_baseline_share") == pytest.approx(1, abs=1e-5)
    assert named.startswith("site.json@")
    for name, result in found.items():
        assert result["class"] == (FINDINGS[name].positive if was_normal[name] else "normal")
        assert (result["site"], result["task"], usual[name]["site"]) == (named, name, None)
    assert json.loads(command("screen", "a.dcm", "--task", "all").stdout)["findings"] == found
    elsewhere = command("screen", "a.dcm", "--url", client.base_url)
    assert (elsewhere.returncode, "CXR_SITE" in elsewhere.stderr) == (2, True)
