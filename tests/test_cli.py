import csv
import json
import re
import subprocess

import pytest

from benchmarks.films import picture
from benchmarks.processes import COMMAND, free_port
from tests.forms import GREY, PLAIN, cut


def command(*arguments, cwd=None):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, cwd=cwd)


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture
def folder(tmp_path):
    files = {
        "a/IM0001": PLAIN,
        "b/IM0001": PLAIN,
        "=1+1;é.png": picture(GREY),
        "bad.dcm": cut(PLAIN),
        "notes.txt": b"x",
        "DICOMDIR": PLAIN,
    }
    return fill(tmp_path, files)


@pytest.mark.parametrize("task", ["cardiomegaly", "covid"])
def test_a_file_gives_the_services_result(task, folder, screen):
    done = command("screen", "a/IM0001", "--task", task, cwd=folder)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout) == {"file": "a/IM0001"} | screen(PLAIN, task).json()


@pytest.mark.parametrize("remote", [False, True])
def test_a_folder_to_csv_with_overlays(remote, folder, server, plain):
    options = ["--url", server.url] * remote
    done = command(
        "screen", ".", "missing.dcm", "-o", "out.csv", "--overlays", "drawn", *options, cwd=folder
    )
    counts, failures = done.stderr.splitlines()
    assert (done.returncode, failures) == (1, "2 of 5 files could not be screened.")
    assert counts.startswith("cardiomegaly: ")
    assert sum(map(int, re.findall(r"\d+", counts))) == 3
    with (folder / "out.csv").open(encoding="utf-8-sig") as file:
        rows = {row["file"]: row for row in csv.DictReader(file)}
    assert set(rows) == {"'=1+1;é.png", "a/IM0001", "b/IM0001", "bad.dcm", "missing.dcm"}
    assert float(rows["a/IM0001"]["ctr"]) == plain["ctr"]["value"]
    assert rows["a/IM0001"]["sop_instance_uid"] == plain["source"]["sop_instance_uid"]
    assert "cut off" in rows["bad.dcm"]["reason"]
    assert len(list((folder / "drawn").rglob("*.png"))) == 3


def test_films_do_not_go_through_the_hosts_web_proxy(folder, server, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    assert command("screen", "a", "--url", server.url, cwd=folder).returncode == 0


def test_overlays_of_one_name_do_not_overwrite_each_other(folder):
    assert command("screen", "a", "b", "--overlays", "drawn", cwd=folder).returncode == 0
    assert len(list((folder / "drawn").iterdir())) == 2


def test_an_empty_folder_is_an_error(tmp_path):
    done = command("screen", tmp_path)
    assert (done.returncode, done.stderr) == (
        2,
        "cxr-screen: No DICOM or image files were found.\n",
    )


def test_several_tasks_share_a_row(folder, server, client):
    every = client.post("/screen", content=PLAIN).json()
    for options in ([], ["--url", server.url]):
        done = command("screen", "a/IM0001", "--task", "all", *options, cwd=folder)
        assert json.loads(done.stdout) == {"file": "a/IM0001"} | every
    done = command("screen", "a", "--task", "covid,cardiomegaly", "--format", "csv", cwd=folder)
    (row,) = csv.DictReader(done.stdout.splitlines())
    assert float(row["cardiomegaly_ctr"]) == every["findings"]["cardiomegaly"]["ctr"]["value"]
    assert float(row["covid_probability"]) == every["findings"]["covid"]["probability"]
