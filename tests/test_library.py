import inspect
import json
import os
import pickle
import shutil
import subprocess
import sys
import zipfile
from dataclasses import FrozenInstanceError
from io import BytesIO
from itertools import islice, repeat

import cv2
import numpy as np
import psutil
import pydicom
import pytest
from pydantic import ValidationError

import cxr_screen
from benchmarks.films import dicom, picture
from cxr_screen.library.jobs import Job
from cxr_screen.library.pipeline import Pipeline
from cxr_screen.runtime.engine import CudaMode
from cxr_screen.runtime.store import ModelStore, write_manifest
from cxr_screen.settings import MODELS, Settings
from tests.forms import FILM, GREY, PLAIN, cut
from tests.stress.soak import different_films


@pytest.fixture(scope="module")
def screener():
    with cxr_screen.Screener(device="cpu", workers=2) as started:
        yield started


@pytest.fixture(scope="module")
def screening(screener):
    return screener.screen(PLAIN)


def test_every_kind_of_source_gives_the_services_result(screener, client, tmp_path):
    expected, path = client.post("/screen", content=PLAIN).json(), tmp_path / "film"
    path.write_bytes(PLAIN)
    with path.open("rb") as file:
        datasets = [pydicom.dcmread(file), pydicom.dcmread(BytesIO(PLAIN)), pydicom.dcmread(path)]
        file.seek(0)
        deferred = pydicom.dcmread(path, defer_size=100)
        with zipfile.ZipFile(tmp_path / "films.zip", "w") as archive:
            archive.writestr("film", PLAIN)
            datasets.append(pydicom.dcmread(archive.open("film")))
        for source in (path, str(path), PLAIN, bytearray(PLAIN), file, *datasets, deferred):
            assert screener.screen(source).to_dict() == expected
    assert screener.screen(GREY).to_dict() == client.post("/screen", content=picture(GREY)).json()


def test_overrides_are_the_services(screener, screen):
    given = {"view": "AP", "age": 40, "spacing": 0.35}
    found = screener.screen(PLAIN, "cardiomegaly", **given).to_dict()
    assert found == {"findings": {"cardiomegaly": screen(PLAIN, **given).json()}}


def test_results_are_frozen_and_can_be_pickled(screening):
    result = screening.findings["cardiomegaly"]
    with pytest.raises(ValidationError):
        result.class_ = "normal"
    with pytest.raises(TypeError):
        screening.findings["covid"] = result
    with pytest.raises(FrozenInstanceError):
        screening.results = {}
    assert pickle.loads(pickle.dumps(screening)).findings == screening.findings


@pytest.mark.parametrize("turns", range(4))
def test_masks_and_maps_lie_on_the_source(turns, screener):
    upright, turned = (screener.screen(np.rot90(GREY, n)) for n in (0, turns))
    for name, mask in turned.masks.items():
        expected = np.rot90(upright.masks[name], turns)
        assert (mask.dtype, mask.shape) == (bool, expected.shape)
        assert (mask & expected).sum() > 0.95 * (mask | expected).sum()
    first, second = (np.array(s.activation("covid")[0].values) for s in (upright, turned))
    assert np.abs(np.rot90(first, turns) - second).mean() < 0.03


def test_the_heart_mask_is_as_wide_as_the_heart_line(screening):
    columns = np.flatnonzero(screening.masks["heart"].any(0))
    line = screening.findings["cardiomegaly"].ctr.heart
    assert [columns[0], columns[-1]] == pytest.approx([line.start[0], line.end[0]], abs=10)


def test_reports(screening, client):
    drawn = client.post("/screen?format=overlay", content=PLAIN).content
    assert screening._repr_png_() == drawn
    expected = cv2.imdecode(np.frombuffer(drawn, np.uint8), cv2.IMREAD_COLOR_RGB)
    assert np.array_equal(screening.overlay(), expected)
    assert screening.to_fhir()["resourceType"] == "Bundle"
    assert screening.to_dicom().Modality == "SR"
    assert screening.to_dicom("sc").PatientID == pydicom.dcmread(BytesIO(PLAIN)).PatientID


def test_screen_many_keeps_order_and_reads_lazily(screener):
    films = different_films(12)
    many = [found.findings for found in screener.screen_many(films, preview=False)]
    assert many == [screener.screen(film).findings for film in films]
    assert len(list(islice(screener.screen_many(repeat(films[0]), "covid"), 3))) == 3


def test_a_bad_film_among_many(screener):
    films = [PLAIN, cut(PLAIN), PLAIN]
    kinds = [type(found) for found in screener.screen_many(films, return_errors=True)]
    assert kinds == [cxr_screen.Screening, cxr_screen.UnreadableImage, cxr_screen.Screening]
    with pytest.raises(cxr_screen.UnreadableImage):
        list(screener.screen_many(films))


MISTAKES = {
    "No such file": lambda s: s.screen("missing.dcm"),
    "not int": lambda s: s.screen(5),
    "`veiw`": lambda s: s.screen(PLAIN, veiw="AP"),
    "`age`": lambda s: s.screen(PLAIN, age=-1),
    "cardiomegaly, covid": lambda s: s.screen(PLAIN, ["tumour"]),
    "blank": lambda s: s.screen(GREY * 0),
    "megapixels": lambda s: s.screen(np.broadcast_to(0, (9000, 9000))),
    "needs a DICOM": lambda s: s.screen(GREY).to_dicom(),
    "preview=False": lambda s: s.screen(GREY, preview=False).overlay(),
    "list of films": lambda s: s.screen_many("film.dcm"),
    "CXR_DEVICE": lambda _: cxr_screen.Screener(device="tpu"),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_every_mistake_is_one_of_our_errors(words, screener):
    with pytest.raises(cxr_screen.Error, match=words):
        MISTAKES[words](screener)


def test_our_own_fault_is_logged_and_not_blamed_on_the_file(screener, caplog):
    with pytest.raises(cxr_screen.InternalError, match="TypeError") as raised:
        screener.run(dicom(FILM, PatientName="Secret"), Job(int))
    assert not isinstance(raised.value, cxr_screen.Refusal)
    assert caplog.records[-1].fields["exception"] == "TypeError"
    assert screener.screen(PLAIN).findings


def test_a_workers_memory_is_capped(screener):
    with pytest.raises(cxr_screen.InternalError, match="CXR_WORKER_MEMORY_MIB"):
        screener.call(bytearray, Settings().worker_memory_mib << 20)


def test_the_gpus_route_gives_the_same(screening, monkeypatch):
    """Workers ask one batcher to run the graphs, with the CPU as its device."""
    mode, engine = CudaMode(half=False, capture=False), Pipeline(ModelStore(MODELS)).engine
    monkeypatch.setattr("cxr_screen.runtime.engine.BATCH_SIZES", (1, 2))
    monkeypatch.setattr("cxr_screen.library.screener._on_cuda", lambda *_: (engine, ""))
    engine.run = batcher = engine.batcher("cpu", mode)
    engine.cuda_mode = mode
    with cxr_screen.Screener(workers=2) as screener:
        for found in screener.screen_many([PLAIN] * 4):
            for name, result in found.findings.items():
                expected = screening.findings[name].probability
                assert result.probability == pytest.approx(expected, abs=0.01)
        screener.check()
        engine.run = lambda film, names: batcher(film * 0, names)
        with pytest.raises(cxr_screen.InternalError):
            screener.check()
        engine.run, worker = lambda *_: 1 / 0, screener.call(os.getpid)
        for use in (screener.check, lambda: screener.screen(PLAIN)):
            with pytest.raises(cxr_screen.InternalError, match="ZeroDivisionError"):
                use()
        assert psutil.pid_exists(worker)


def test_a_closed_screener_says_so():
    with cxr_screen.Screener(workers=1) as screener:
        pass
    with pytest.raises(cxr_screen.Error, match="closed"):
        screener.screen(PLAIN)


def test_the_version_follows_the_files_and_another_releases_folder_is_refused(screener, tmp_path):
    folder = shutil.copytree(MODELS, tmp_path / "models")
    with (folder / "calibration.json").open("a") as file:
        file.write(" ")
    write_manifest(folder)
    assert ModelStore(folder).version != screener.model_version

    manifest = json.loads((folder / "manifest.json").read_text())
    old = {"version": "5cc51ded4cf0", "sha256": manifest["sha256"]}
    (folder / "manifest.json").write_text(json.dumps(old))
    with pytest.raises(cxr_screen.StartupError, match=r"another release\. Unset CXR_MODELS"):
        cxr_screen.Screener(models=folder)


_STATE = """
import logging, os, signal, sys, warnings
import cv2, highdicom, numpy, pydicom, PIL.Image, PIL.ImageFile, PIL.PngImagePlugin

def state():
    modules = pydicom.config, pydicom.config.settings, PIL.Image, PIL.ImageFile, PIL.PngImagePlugin
    plain = [
        {k: v for k, v in vars(m).items() if isinstance(v, int | None) and k != "_initialized"}
        for m in modules
    ]
    return (
        plain, dict(os.environ), list(warnings.filters), cv2.getNumThreads(), numpy.geterr(),
        list(logging.root.handlers), list(logging.getLogger("pydicom").handlers),
        signal.getsignal(signal.SIGTERM),
    )

before = state()
import cxr_screen
screening = cxr_screen.screen(sys.stdin.buffer)
screening.overlay(), screening.to_dicom(), screening.to_fhir()
assert state() == before
"""


def test_no_global_state_is_changed(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.setenv("CXR_DEVICE", "cpu")
    done = subprocess.run([sys.executable, "-c", _STATE], input=PLAIN, capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (0, "")


def test_every_public_name_has_a_docstring():
    public = [getattr(cxr_screen, name) for name in cxr_screen.__all__]
    for kind in (cxr_screen.Screener, cxr_screen.Screening):
        public += [value for name, value in inspect.getmembers(kind) if name[0] != "_"]
    assert [item for item in public if not item.__doc__] == []
