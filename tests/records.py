"""What the tests of reports share."""

import json
import re
import subprocess
from functools import cache
from io import BytesIO

import cv2
import highdicom as hd
import numpy as np
import pydicom

from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.findings import FINDINGS
from cxr_screen.imaging.reader import read_film
from cxr_screen.library.pipeline import Pipeline
from cxr_screen.runtime.store import ModelStore
from tests.conftest import ROOT, program

OBJECTS = ("sr", "sc", "seg", "gsps")
HEART = ("cardiomegaly",)


@cache
def _pipeline():
    return Pipeline(ModelStore(ROOT / "models"))


@cache
def screened(file, findings=tuple(FINDINGS), **overrides):
    return _pipeline().assess(read_film(file, True), findings, Overrides(**overrides))


def read(file):
    return pydicom.dcmread(BytesIO(file))


def decoded(png):
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR_RGB)


def groups(screening):
    return hd.sr.srread(BytesIO(screening.report("sr"))).content.get_image_measurement_groups()


def measured(group):
    return {measurement.name.value: measurement for measurement in group.get_measurements()}


def resources(screening):
    return [entry["resource"] for entry in json.loads(screening.report("fhir"))["entry"]]


def validator_errors(file, folder):
    (folder / "object.dcm").write_bytes(file)
    printed = subprocess.run(
        [program("dciodvfy"), folder / "object.dcm"],
        capture_output=True,
        text=True,
        errors="replace",
    ).stderr
    assert re.search("ComprehensiveSR|SCImage|Segmentation|SoftcopyPresentationState", printed)
    return [line for line in printed.splitlines() if line.startswith("Error")]
