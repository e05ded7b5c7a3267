"""A batch loses no film, no finished row and nobody's file."""

import csv
import json
import os
import resource
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks.films import picture
from benchmarks.processes import COMMAND, service
from cxr_screen.commands import tables
from cxr_screen.commands.finder import find
from cxr_screen.commands.output import Output
from cxr_screen.commands.stored import Stored
from cxr_screen.errors import StartupError
from tests.conftest import ROOT, eventually, metric, program
from tests.forms import GREY, PLAIN, cut
from tests.test_cli import command, fill

STORED = ROOT / "tests/stored/0.1.0"  # of the files of `old_films`
SMALL = picture(GREY[::3, ::3], ".jpg")


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))


def many(folder, count=60):
    return fill(folder, {f"films/{number:03}.jpg": SMALL for number in range(count)})


@contextmanager
def under_way(folder, output, *options):
    """A run that has written a few rows."""
    with subprocess.Popen(
        [*COMMAND, "screen", "films", "-o", output, *options],
        cwd=folder,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as run:
        try:
            path = folder / output
            eventually(lambda: path.exists() and path.read_bytes().count(b"\n") > 3)
            yield run
        finally:
            run.kill()


def test_links_are_followed_without_loops(tmp_path):
    fill(tmp_path, dict.fromkeys(["in/z/a.jfif", "in/bare", "out/b.jpg", "beside.jpg"], SMALL))
    links = {"in/linked": "../out", "in/twice": "../out", "in/alias": "z", "in/up": ".."}
    links |= {"in/z/back": "..", "out/home": "../in", "in/dangling": "gone", "in/self": "self"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(target)
    os.mkfifo(tmp_path / "in/pipe.dcm")
    found = [(str(entry.name), bool(entry.fault)) for entry in find([tmp_path / "in"] * 2)]
    assert found == [
        *(("bare", False), ("dangling", True), ("linked/b.jpg", False)),
        *(("self", True), ("z/a.jfif", False)),
    ]


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl"])
def test_each_awkward_entry_has_a_row_and_the_run_goes_on(output, tmp_path):
    latin, long = os.fsdecode(b"caf\xe9.jpg"), "l" * 250 + ".jpg"
    names = ["closed/a.jpg", latin, "listed/b.jpg", long, "two\nlines.jpg", "z.jfif"]
    fill(tmp_path / "films", dict.fromkeys(names, SMALL))
    (tmp_path / "films/closed").chmod(0)
    (tmp_path / "films/listed").chmod(0o444)
    # Root reads anything, unless it gives that right up.
    mortal = (
        [] if os.getuid() else [program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"]
    )
    words = [*mortal, *COMMAND, "screen", "films", "-o", output, "--overlays", "drawn"]
    assert subprocess.run(words, cwd=tmp_path).returncode == 1
    rows = [row.outcome for row in Stored.read(tmp_path / output).rows]
    assert [(row.file.removeprefix("films/"), row.error) for row in rows] == [
        *((latin, ""), ("closed", "unreadable_image"), ("listed/b.jpg", "unreadable_image")),
        *((long, "overlay_not_written"), ("two\nlines.jpg", ""), ("z.jfif", "")),
    ]
    assert len(list((tmp_path / "drawn").iterdir())) == 3


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize(
    "content",
    [SMALL, PLAIN, b"file,cardiomegaly\na.dcm,1\n", b'{"file": "a", "label": 1}', b"{", b"\nnotes"],
    ids=range(6),
)
def test_only_one_of_our_tables_is_an_output(content, resume, tmp_path):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(StartupError, match="left as it is"):
        Output(tmp_path / "a.csv", None, ("covid",), resume)


def test_a_forgotten_output_name_does_not_destroy_a_film(tmp_path):
    done = command("screen", "-o", "a.jpg", "b.jpg", cwd=fill(tmp_path, {"a.jpg": SMALL}))
    assert (done.returncode, (tmp_path / "a.jpg").read_bytes()) == (2, SMALL)


def test_a_table_with_someones_own_column_is_resumed_but_not_replaced(tmp_path):
    lines = (STORED / "covid.csv").read_bytes().splitlines()
    (path := tmp_path / "a.csv").write_bytes(b"".join(line + b",mine\r\n" for line in lines))
    with pytest.raises(StartupError, match="`mine`"):
        Output(path, None, ("covid",), False)
    with Output(path, None, ("covid",), True).writing(set()):
        assert [row["mine"] for row in rows_of(path)] == ["mine"] * 3


@pytest.mark.parametrize("name", ["cardiomegaly.csv", "covid.jsonl"])
def test_0_1_0s_tables_are_resumed(name, tmp_path):
    old_films = {"a.dcm": PLAIN, "=b;é.png": picture(GREY), "bad.dcm": cut(PLAIN)}
    fill(tmp_path, old_films | {"c.dcm": PLAIN})
    shutil.copy(STORED / name, output := tmp_path / name)
    task, before = name.split(".")[0], rows_of(output)
    done = command("screen", tmp_path, "--task", task, "-o", name, "--resume", cwd=tmp_path)
    assert done.returncode == 1
    assert "2 of 4 files have a result" in done.stderr
    after = rows_of(output)
    assert [old.items() <= new.items() for old, new in zip(before, after[:2], strict=False)] == [
        True
    ] * 2
    assert [row["file"] for row in after[2:]] == [f"{tmp_path}/bad.dcm", f"{tmp_path}/c.dcm"]
    assert after[3].get("source", after[3])["sop_instance_uid"]


@pytest.mark.parametrize("path", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_a_stored_table_is_resumed_only_for_its_own_task(path):
    for name in tables.FINDINGS:
        if name == path.stem:
            assert len(Output(path, None, (name,), True).finished) == 2
        else:
            with pytest.raises(StartupError, match=f"--task {path.stem}"):
                Output(path, None, (name,), True)


@pytest.mark.parametrize("name", ["cardiomegaly.csv", "covid.jsonl"])
def test_a_table_cut_anywhere_keeps_its_whole_rows(name, tmp_path):
    whole, rows = (STORED / name).read_bytes(), Stored.read(STORED / name).rows
    for length in range(max(rows[0].start, 10), len(whole), 7):
        (tmp_path / name).write_bytes(whole[:length])
        kept = [row.outcome for row in Stored.read(tmp_path / name).rows]
        assert kept == [row.outcome for row in rows[: len(kept)]]
        assert len(kept) >= sum(row.end <= length for row in rows)


@pytest.mark.parametrize("change", [(b",", b";"), (b"\r\n", b"\r")])
def test_a_table_saved_in_another_form_is_not_taken_for_an_empty_one(change, tmp_path):
    (tmp_path / "a").write_bytes((STORED / "covid.csv").read_bytes().replace(*change))
    with pytest.raises(StartupError, match="saved again"):
        Stored.read(tmp_path / "a")


def test_a_damaged_row_in_the_middle_is_named(tmp_path):
    first, second, third = (STORED / "covid.jsonl").read_bytes().splitlines(True)
    (tmp_path / "a").write_bytes(first + second[:50] + b"\n" + third)
    with pytest.raises(StartupError, match="row 2"):
        Stored.read(tmp_path / "a")


@given(st.text('=+-@ \t\r\n",;é\udce9a', min_size=1))
def test_any_name_comes_back_from_a_csv(tmp_path_factory, name):
    path = tmp_path_factory.mktemp("names") / "a.csv"
    with Output(path, None, ("covid",), False).writing(set()) as write:
        write({"file": name, "error": {"code": "too_large", "detail": ""}})
    assert [row.outcome.file for row in Stored.read(path).rows] == [name]


def test_after_ctrl_c_resume_gives_the_table_of_one_whole_run(tmp_path, server):
    fill(many(tmp_path), {"films/001.jpg": b"not yet copied"})
    with under_way(tmp_path, "out.csv") as run:
        os.killpg(run.pid, signal.SIGINT)
        message = run.communicate(timeout=60)[1]
    assert (run.returncode, "--resume" in message, "Traceback" in message) == (130, True, False)
    kept = len(rows_of(tmp_path / "out.csv")) - 1
    before = metric(server.url, "cxr_results_total")
    done = command(
        "screen", "films", "-o", "out.csv", "--resume", "--url", server.url, cwd=many(tmp_path)
    )
    assert done.returncode == 0
    assert metric(server.url, "cxr_results_total") - before == 60 - kept > 1
    rows = rows_of(tmp_path / "out.csv")
    assert [row.pop("file") for row in rows] == [f"films/{number:03}.jpg" for number in range(60)]
    assert rows == [rows[0]] * 60


def test_a_replaced_table_lasts_until_the_new_one_is_finished(tmp_path):
    shutil.copy(STORED / "covid.csv", path := tmp_path / "a.csv")
    for _ in range(2):
        output = Output(path, None, ("covid",), False)
        with pytest.raises(KeyboardInterrupt), output.writing(set()):
            raise KeyboardInterrupt
        assert output.backup.read_bytes() == (STORED / "covid.csv").read_bytes()
    with output.writing(set()):
        pass
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("options", [["-o", "out.csv"], ["-o", "out.jsonl", "--overlays", "drawn"]])
def test_a_full_disk_leaves_only_whole_rows_and_files(options, tmp_path, server):
    done = subprocess.run(
        [*COMMAND, "screen", "films", "--url", server.url, *options],
        cwd=many(tmp_path, 20),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500)),
    )
    assert (done.returncode, "--resume" in done.stderr) == (2, True)
    content = (tmp_path / options[1]).read_bytes()
    assert content.endswith(b"\r\n") if "out.csv" in options else content == b""
    assert not list(tmp_path.glob("drawn/*"))


def test_a_film_and_its_overlay_take_one_upload(tmp_path, server):
    before = metric(server.url, "cxr_results_total")
    for folder, options in {"here": [], "there": ["--url", server.url]}.items():
        command("screen", "films", "--overlays", folder, *options, cwd=many(tmp_path, 1))
    assert metric(server.url, "cxr_results_total") - before == 1
    here, there = (Image.open(path).tobytes() for path in tmp_path.glob("*/000.jpg.overlay.png"))
    assert here == there


def test_a_service_that_hangs_or_dies_ends_the_run_with_no_error_rows(tmp_path):
    many(tmp_path, 300)
    with service(CXR_DEVICE="cpu", CXR_WORKERS=1) as server:
        with under_way(tmp_path, "hung.csv", "--url", server.url) as run:
            server.process.suspend()
            run.send_signal(signal.SIGINT)
            assert (run.wait(60), "Traceback" in run.stderr.read()) == (130, False)
        server.process.resume()
        with under_way(tmp_path, "died.csv", "--url", server.url) as run:
            for process in server.family:
                process.kill()
            message = run.communicate(timeout=60)[1]
    assert (run.returncode, "--resume" in message, "not been ready" in message) == (2, True, True)
    for name in ("hung.csv", "died.csv"):
        assert not any(row["error"] for row in rows_of(tmp_path / name))
