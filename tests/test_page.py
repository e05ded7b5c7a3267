import csv
import io
import json
import re

import numpy as np
import pydicom
import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.films import chest, dicom, eight_bit, picture
from benchmarks.processes import service
from tests.station import DESKTOP, PHONE, THORAX_LEFT, Station, centre, chromium

PIXELS = chest(460)
FILM, PNG = dicom(PIXELS), picture(eight_bit(PIXELS))
PDF = b"%PDF-1.4"
MARKUP = "=<img src=x onerror=alert(1)>é.dcm"
SCREEN = re.compile(r"/screen\?")
SIGN_IN = {"status": 200, "content_type": "text/html", "body": "<h1>Sign in</h1>"}


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, server):
    opened = []

    def start(device=DESKTOP, url=server.url):
        opened.append(Station(browser, url, device))
        return opened[-1]

    yield start
    for station in opened:
        station.page.close()
    assert not [fault for station in opened for fault in station.faults]


@pytest.fixture
def station(visit):
    return visit()


@pytest.fixture(scope="module")
def results(client):
    return client.post("/screen", content=FILM).raise_for_status().json()["findings"]


@pytest.fixture(scope="module")
def models(client):
    return client.get("/models").json()


def exported(station):
    return list(csv.DictReader(io.StringIO(station.download("Export CSV").decode("utf-8-sig"))))


def test_a_result_names_its_film_and_gives_every_finding(station, results, models):
    station.check_accessible()
    station.add({MARKUP: FILM})
    expect(station["#name"]).to_have_text(MARKUP)
    expect(station["#identity"]).to_have_text("2024-01-01 · Test, Film · ID TEST-1")
    assert station.ctr() == pytest.approx(results["cardiomegaly"]["ctr"]["value"], abs=6e-4)
    for finding, card in zip(models["findings"], station[".finding"].all(), strict=True):
        expect(card).to_contain_text(finding["classes"][results[finding["name"]]["class"]])
        subject = finding["classes"][finding["positive"]]
        expect(card).to_contain_text(f"Probability of {subject}:", ignore_case=True)
    station["summary"].click()
    station.check_accessible()
    station.button("Help").click()
    station.check_accessible()


@pytest.mark.parametrize(
    ("probability", "said"),
    [(0.8291, "82.91%, flagged from 83.20%"), (0.8, "80%, flagged from 83%")],
)
def test_rounding_never_hides_the_side_of_the_threshold(station, probability, said):
    def altered(route):
        reply = route.fetch(post_data=PNG, headers={"content-type": "image/png"}).json()
        reply["findings"]["covid"] |= {"probability": probability, "threshold": 0.832}
        route.fulfill(json=reply)

    station.page.route(SCREEN, altered)
    station.add({"a.png": PNG})
    expect(station[".finding"].nth(1)).to_contain_text(said)


def test_the_class_the_list_and_every_download_follow_a_correction(station, models):
    station.add({MARKUP: FILM})
    measured = station.ctr()
    station.drag_to_ratio(0.4)
    expect(station["#findings"]).to_contain_text("No cardiomegaly")
    station.drag_to_ratio(0.66)
    ctr = station.ctr()
    assert ctr == pytest.approx(0.66, abs=0.005)
    for part in (station["#findings"], station.row(MARKUP)):
        expect(part).to_contain_text("Cardiomegaly (severe)")
    expect(station.row(MARKUP)).to_contain_text(f"CTR {ctr:.3f}, PA, your lines")
    expect(station["#ctr-note"]).to_contain_text(f"the model's gave {measured:.3f}")

    sent = []
    station.page.on("request", lambda request: sent.append(request.url))
    files = {
        name: station.download(name) for name in station["#downloads button"].all_inner_texts()
    }
    assert len(files) == len(models["formats"]) == sum("heart=" in url for url in sent)
    result = json.loads(files["JSON"])["findings"]["cardiomegaly"]
    value = result["ctr"]["value"]
    assert (value, result["ctr"]["source"]) == (pytest.approx(ctr, abs=6e-4), "user")
    assert str(value).encode() in files["FHIR"]
    report = pydicom.dcmread(io.BytesIO(files["DICOM report"]))
    assert value in [item.value for item in report.iterall() if item.keyword == "NumericValue"]
    (row,) = exported(station)
    assert (row["file"], row["patient_id"]) == (f"'{MARKUP}", "TEST-1")
    assert (row["cardiomegaly_finding"], float(row["ctr"])) == ("Cardiomegaly", value)

    station.button("Restore the model's lines").click()
    assert station.ctr() == measured


def test_a_point_moves_by_the_drag_alone_and_by_keys(station):
    station.add({"a.dcm": FILM})
    measured, (x, y) = station.ctr(), centre(station.point())
    station.drag((x + 12, y - 9), 0)
    assert (station.ctr(), centre(station.point())) == (measured, (x, y))
    expect(station.button("Restore the model's lines")).to_be_hidden()
    station.drag((x + 12, y - 9), 20, 10)
    assert centre(station.point()) == pytest.approx((x + 20, y + 10), abs=0.1)
    dragged = station.ctr()
    station.point().press("Shift+ArrowLeft")
    assert station.ctr() == pytest.approx((measured + dragged) / 2, abs=0.002)


def test_lines_that_cannot_be_right_give_no_class(station):
    station.add({"a.dcm": FILM})
    measured = station.ctr()
    station.drag(centre(station.point(THORAX_LEFT)), -450)
    expect(station["#error"]).to_contain_text("thorax")
    expect(station[".finding"]).to_have_count(0)
    expect(station["#downloads"]).to_be_hidden()
    assert exported(station)[0]["ctr"] == ""
    station.button("Restore the model's lines").click()
    assert station.ctr() == measured


def test_a_hidden_border_is_not_measured_until_the_reader_settles_it(station):
    station.add({"cut.dcm": dicom(PIXELS[:, 60:])})
    expect(station["#ctr"]).to_have_text("Not measured")
    expect(station.row("cut.dcm")).to_contain_text("CTR not measured")
    expect(station[".lines .proposed"]).to_have_count(2)
    assert exported(station)[0]["ctr"] == ""
    station.button("Accept both lines").click()
    assert station.ctr() > 0.3
    expect(station[".lines .proposed"]).to_have_count(0)


def test_a_view_and_a_correction_stay_with_their_film(station):
    station.add({"a.dcm": FILM, "b.dcm": FILM})
    view = station.page.get_by_role("combobox", name="View")
    station.drag_to_ratio(0.66)
    corrected = station.ctr()
    view.select_option("AP")
    expect(station.row("a.dcm")).to_contain_text(f"CTR {corrected:.3f}, AP, your lines")
    station.open("b.dcm")
    expect(view).to_have_value("")
    station.add({"c.dcm": FILM})
    assert {row["file"]: row["view"] for row in exported(station)} == {
        "a.dcm": "AP",
        "b.dcm": "PA",
        "c.dcm": "PA",
    }
    station.open("a.dcm")
    expect(view).to_have_value("AP")

    asked = []
    station.page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    with station.page.expect_popup() as other_tab:
        station.page.get_by_role("link", name="API").click()
    other_tab.value.close()
    station.button("Remove a.dcm").click()
    station.button("Remove b.dcm").click()
    with station.page.expect_event("dialog"):
        station.page.evaluate("location.reload()")
    assert (asked, station.ctr()) == (["confirm", "beforeunload"], corrected)
    assert sorted(station.names()) == ["a.dcm", "c.dcm"]


def test_the_worklist_puts_attention_first_and_follows_the_keys(station):
    station.add({"report.pdf": PDF, "a.dcm": FILM, "b.dcm": FILM})
    station.open("b.dcm")
    station.drag_to_ratio(0.66)
    station.settle()
    station.open("report.pdf")
    expect(station["#error"]).to_contain_text("PDF")
    order, marks = (
        station.names(),
        [row.locator(".mark").first for row in station["#films li"].all()],
    )
    marks = [mark.inner_text() for mark in marks]
    assert marks == sorted(marks, key="▲?✕○".index)
    assert (marks[order.index("b.dcm")], marks[order.index("report.pdf")]) == ("▲", "✕")
    expect(station["#counts"]).to_contain_text(f"3 films▲{marks.count('▲')} flagged")
    station.open(order[0])
    # The corrected film may be the one that is deleted, and the page then asks first.
    station.page.on("dialog", lambda dialog: dialog.accept())
    for key, place in [("n", 1), ("ArrowDown", 2), ("n", 2), ("p", 1), ("Delete", 2), ("p", 0)]:
        station.page.keyboard.press(key)
        expect(station["#name"]).to_have_text(order[place])
    assert station.names() == order[::2]
    station.button("Remove all").click()
    expect(station.button("Choose files")).to_be_visible()


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_last_of_twelve_films_and_its_result_are_in_view(visit, device):
    station = visit(device)
    station.add({f"{number}.png": PNG for number in range(12)})
    station.open("11.png")
    for part in (".viewer img", "#name", ".finding h3", "[aria-current=true]"):
        expect(station[part].first).to_be_in_viewport(ratio=0.95)
    assert station.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert station[".viewer img"].first.bounding_box()["height"] > 260
    assert station.point().bounding_box()["width"] >= 44


def test_fingers_move_a_point_and_pinch(visit):
    station = visit(PHONE)
    station.add({"a.dcm": FILM})
    station.check_accessible()
    screen = station.page.context.new_cdp_session(station.page)

    def touch(start, end):
        for kind, places in (("touchStart", start), ("touchMove", end), ("touchEnd", [])):
            points = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(places)]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    x, y = centre(station.point())
    touch([(x - 10, y - 10)], [(x + 10, y - 10)])
    expect(station.row("a.dcm")).to_contain_text("your lines")
    assert centre(station.point())[0] == pytest.approx(x + 20, abs=2)
    touch([(165, y - 100), (225, y - 100)], [(135, y - 100), (255, y - 100)])
    expect(station[".corner.bottom"].first).to_contain_text("Zoom ×2.0")  # noqa: RUF001


def test_the_viewer_zooms_pans_and_windows_and_fetches_more_pixels(station):
    station.add({"large.dcm": dicom(chest(1841))})
    image, viewer, keys = (
        station[".viewer img"].first,
        station[".viewer"].first,
        station.page.keyboard,
    )
    fitted, measured, (x, y) = image.bounding_box(), station.ctr(), centre(station.point())

    def greys():
        patch = {"x": 500, "y": 250, "width": 300, "height": 200}
        return np.asarray(Image.open(io.BytesIO(station.page.screenshot(clip=patch))).convert("L"))

    before = greys()
    station.drag((650, 300), 0, -60)
    assert greys().mean() > before.mean() + 10
    keys.press("0")
    for _ in range(3):
        viewer.press("Shift+ArrowRight")
    assert greys().std() > before.std() * 1.15

    station.page.mouse.move(x, y)
    station.page.mouse.wheel(0, -400)
    expect(image).to_have_js_property("naturalWidth", 1841)
    assert image.bounding_box()["width"] == pytest.approx(2 * fitted["width"], abs=1)
    assert centre(station.point()) == pytest.approx((x, y), abs=1)
    station.drag((650, 200), -30, -20, button="middle")
    viewer.press("ArrowRight")
    assert centre(station.point()) == pytest.approx((x - 70, y - 20), abs=1)
    station.drag((650, 200), 0, 150, button="right")
    keys.press("+")
    assert image.bounding_box()["width"] == pytest.approx(1.25 * fitted["width"], abs=1)
    viewer.dblclick(position={"x": 100, "y": 100})
    assert (image.bounding_box(), station.ctr()) == (fitted, measured)


@pytest.mark.parametrize("change", [np.rot90, np.fliplr, np.transpose])
def test_a_turned_or_mirrored_film_is_shown_upright(station, change):
    def seen():
        station.page.keyboard.press("o")
        shot = Image.open(io.BytesIO(station[".viewer"].first.screenshot()))
        station.page.keyboard.press("o")
        return np.ravel(shot.convert("L").resize((32, 32)))

    station.add({"upright.dcm": FILM})
    upright, place = seen(), centre(station.point())
    station.add({"changed.dcm": dicom(np.ascontiguousarray(change(PIXELS)))})
    assert np.corrcoef(upright, seen())[0, 1] > 0.95
    assert centre(station.point())[0] == pytest.approx(place[0], abs=15)
    measured = station.ctr()
    station.drag(centre(station.point()), 40)
    assert station.ctr() > measured + 0.04


def test_regions_name_their_finding_on_a_fixed_scale(station, results):
    station.add({"a.dcm": FILM})
    expect(station[".regions polygon"]).to_have_count(0)
    station.page.get_by_label("Regions").select_option(label="COVID-like pattern")
    expect(station["#legend"]).to_contain_text("+1 for COVID-like pattern")
    values = [region["contribution"] for region in results["covid"]["regions"]]
    written = [text.replace("\u2212", "-") for text in station[".numbers text"].all_text_contents()]
    tints = [tile.get_attribute("fill-opacity") for tile in station[".regions polygon"].all()]
    assert np.array(written, float) == pytest.approx(values, abs=0.006)
    assert np.array(tints, float) == pytest.approx(np.abs(values).clip(0, 1) / 2)


def test_a_hanging_request_holds_up_no_other_and_times_out(station):
    hanging = []
    station.page.clock.install()
    station.page.route(SCREEN, lambda route: hanging.append(route), times=1)
    station.add({"hangs.dcm": FILM, "b.dcm": FILM, "c.dcm": FILM}, wait=False)
    expect(station.row("c.dcm")).to_contain_text("CTR")
    station.open("hangs.dcm")
    station.page.clock.fast_forward(46_000)
    expect(station["#error"]).to_contain_text("did not answer for 45 seconds")
    station.check_accessible()
    station.button("Retry").click()
    assert station.ctr()

    station.page.route(SCREEN, lambda route: hanging.append(route))
    station.add({"d.dcm": FILM, "e.dcm": FILM, "f.dcm": FILM}, wait=False)
    station.button("Cancel waiting").click()
    expect(station["#counts"]).to_contain_text("3 not analysed")
    station.page.unroute(SCREEN)
    station.button("Retry failed").click()
    expect(station["#films li"].filter(has_text="CTR")).to_have_count(6)


def test_a_proxys_reply_is_neither_shown_nor_saved(station):
    saved = []
    station.page.on("download", lambda download: saved.append(download))
    replies = [
        (SIGN_IN, "sign-in page"),
        ({"json": {"login": "/sso"}}, "sign-in page"),
        (SIGN_IN | {"status": 502}, "A proxy in front of the service answered with error 502"),
    ]
    for number, (reply, message) in enumerate(replies):
        station.page.route(SCREEN, lambda route, _, reply=reply: route.fulfill(**reply), times=1)
        station.add({f"{number}.dcm": FILM})
        expect(station["#error"]).to_contain_text(message)
    busy = {"status": 503, "headers": {"Retry-After": "0.1"}}
    station.page.route(SCREEN, lambda route: route.fulfill(**busy), times=2)
    station.button("Retry").click()
    assert station.ctr()
    station.page.route(SCREEN, lambda route: route.fulfill(**SIGN_IN))
    station.button("DICOM report").click()
    expect(station["#download-error"]).to_contain_text("sign-in page")
    assert not saved


def test_dicom_downloads_are_off_for_a_picture_and_errors_stay_with_their_film(station):
    station.add({"a.png": PNG, "b.dcm": FILM})
    station.open("a.png")
    expect(station.button("DICOM report")).to_be_disabled()
    expect(station.page.get_by_text("DICOM downloads need a DICOM film")).to_be_visible()
    held = []
    station.page.route(SCREEN, lambda route: held.append(route))
    station.button("Overlay").click()
    station.open("b.dcm")
    expect(station.button("DICOM report")).to_be_enabled()
    with station.page.expect_event("requestfailed"):
        held[0].abort()
    expect(station["#download-error"]).to_be_empty()
    station.open("a.png")
    expect(station["#download-error"]).to_contain_text("could not be reached")


def test_each_fault_of_a_key_is_named(visit):
    with service(CXR_API_KEYS="secret", CXR_WORKERS=1, CXR_DEVICE="cpu") as guarded:
        station = visit(PHONE, guarded.url)
        station.add({"a.dcm": dicom(chest(1841))})
        expect(station["#error"]).to_contain_text("needs an API key")
        for key, message in [
            ("wrong", "does not accept this API key"),
            ("“secret”", "curly quotes"),
            ('"secret"', "Enter it with no quotes"),
            ("sec\u200bret", "invisible character"),
            (" secret ", ""),
        ]:
            station["#key"].fill(key)
            station["#key"].press("Enter")
            expect(station["#error"]).to_contain_text(message)
        assert station.ctr()


def test_dropped_files_and_folders_are_screened(station, tmp_path):
    (tmp_path / "study" / "series").mkdir(parents=True)
    for name in ("study/series/IM1", "study/DICOMDIR", "study/.DS_Store", "b.dcm"):
        (tmp_path / name).write_bytes(FILM)
    files = [str(tmp_path / "study"), str(tmp_path / "b.dcm")]
    desktop = station.page.context.new_cdp_session(station.page)
    for kind in ("dragEnter", "dragOver", "drop"):
        data = {"items": [], "files": files, "dragOperationsMask": 1}
        desktop.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 400, "data": data})
    expect(station["#films li"].filter(has_text="CTR")).to_have_count(2)
    assert station.names() == ["IM1", "b.dcm"]
    (tmp_path / "study/series/IM1").unlink()
    station.button("JSON").click()
    expect(station["#download-error"]).to_contain_text("moved or changed")


def test_two_films_are_compared_by_date_with_their_corrections(station):
    later, other = dicom(PIXELS, StudyDate="20250301"), dicom(PIXELS, PatientID="OTHER")
    station.add({"later.dcm": later, "earlier.dcm": FILM, "other.dcm": other})
    station.open("later.dcm")
    station.page.keyboard.press("c")
    station.page.get_by_label("Compare earlier.dcm").check()
    expect(station["#trend"]).to_have_text("No clear change")
    expect(station[".viewer .title"]).to_contain_text(["Prior: earlier.dcm", "Current: later.dcm"])
    station.drag(centre(station.point()), 50)
    expect(station["#trend"]).to_have_text("Larger")
    station.check_accessible()
    answer = json.loads(station.download("JSON"))
    expect(station["#change"]).to_contain_text(f"+{answer['change']:.4f}"[:5])
    assert (answer["prior"]["ctr"]["source"], answer["current"]["ctr"]["source"]) == (
        "model",
        "user",
    )
    assert Image.open(io.BytesIO(station.download("Side by side"))).format == "PNG"
    station.button("Swap prior and current").click()
    expect(station["#trend"]).to_have_text("Smaller")
    station.page.get_by_label("Compare other.dcm").check()
    expect(station["#change-summary"]).to_contain_text("different Patient IDs")
    station.page.keyboard.press("Escape")
    expect(station["#name"]).to_have_text("other.dcm")


def test_the_api_docs_work_offline_and_download_a_dicom_file_that_opens(visit, server):
    station = visit(url=f"{server.url}/docs#/screening/report_sr")
    station.button("Try it out").click()
    upload = {"name": "a.dcm", "mimeType": "application/dicom", "buffer": FILM}
    station["input[type=file]"].set_input_files(upload)
    station.button("Execute").click()
    with station.page.expect_download() as download:
        station.page.get_by_role("link", name="Download file").click()
    assert download.value.suggested_filename.endswith(".dcm")
    assert pydicom.dcmread(download.value.path()).Modality == "SR"
