"""The JSON and the overlay in one ZIP file, so that a client which wants both uploads once."""

from io import BytesIO
from zipfile import ZipFile, ZipInfo

from cxr_screen.findings.assessment import Assessment
from cxr_screen.reports import overlay, plain_json
from cxr_screen.reports.options import ReportOptions


def write(assessment: Assessment, options: ReportOptions) -> bytes:
    with ZipFile(content := BytesIO(), "w") as archive:
        for name, module in {"result.json": plain_json, "overlay.png": overlay}.items():
            member = ZipInfo(name)  # undated, so that a retry gives the same bytes
            archive.writestr(member, module.write(assessment, options))
    return content.getvalue()
