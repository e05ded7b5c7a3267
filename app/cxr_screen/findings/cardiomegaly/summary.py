"""The result in one sentence."""

from cxr_screen.anatomy.values import Caveat
from cxr_screen.findings.cardiomegaly.result import Ctr


def summarise(ctr: Ctr, enlarged: bool, borderline: bool, doubt: Caveat | None) -> str:
    if doubt:
        return doubt.explaining("The heart's size cannot be judged")
    assert ctr.band_limits
    whose = "the reader's" if ctr.source == "user" else "its"
    ratio, limit = f"{whose} CTR of {ctr.value:.2f}", ctr.band_limits[1]
    above = ctr.band not in ("small", "normal")
    verdict = ("The heart is enlarged" if enlarged else "The heart is not enlarged") + (
        ", though only just" if borderline and enlarged else ", though it comes close" * borderline
    )
    if enlarged == above:
        return f"{verdict}, by {ratio}."
    if above:
        return (
            f"{verdict}: {ratio} is above the usual limit of {limit:.2f}, "
            "but radiologists would mostly pass a heart of this size and shape."
        )
    return f"{verdict}: {ratio} is within the usual limit of {limit:.2f}, but the threshold is low."
