"""The site's baseline as metrics, which the drift alert compares `cxr_results_total` with."""

from cxr_screen.findings import FINDINGS
from cxr_screen.library.site import Site
from cxr_screen.service.metrics import Metrics


def publish_baseline(site: Site, metrics: Metrics) -> None:
    shares = metrics.gauge(
        "cxr_site_baseline_share", "The share of each class that CXR_SITE expects", "task", "class"
    )
    patients = metrics.gauge("cxr_site_baseline_patients", "Patients behind those shares", "task")
    for name, tuned in site.findings.items():
        if baseline := tuned.baseline:
            patients.labels(name).set(baseline.patients)
            for class_ in FINDINGS[name].answers.keys() & baseline.shares.keys():
                shares.labels(name, class_).set(baseline.shares[class_])
