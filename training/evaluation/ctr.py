"""The CTR, its interval and the outlines, against drawn outlines."""

import cv2
import numpy as np

from cxr_screen.validation.figures import mean
from training.data import Row, read_organs
from training.evaluation.trial import Figures, Reply, Trial, share, text


def _dice(row: Row, reply: Reply, layers: slice, organs: tuple[str, ...]) -> float:
    drawn = read_organs(row)[..., layers].any(2)
    # Filled at four times the size, since fillPoly includes the pixels that an edge touches.
    fine = np.zeros(np.multiply(drawn.shape, 4), np.uint8)
    for organ, points in reply["outlines"].items():
        if organ in organs:
            cv2.fillPoly(fine, [np.rint(np.array(points) * 4 - 0.5).astype(np.int32)], 255)
    found = cv2.resize(fine, drawn.shape[::-1], interpolation=cv2.INTER_AREA) > 127
    return float(2 * (found & drawn).sum() / (found.sum() + drawn.sum()))


def _covered(row: Row, reply: Reply) -> bool:
    low, high = reply["ctr"]["interval"]
    return bool(low <= float(row["ctr"]) <= high)


def measure(trial: Trial) -> Figures:
    rows = trial.left_out_rows("outlines") if trial.left_out else trial.rows("outlines")
    results = [(row, reply["cardiomegaly"]) for row, reply in trial.screen(rows, outlines="true")]
    pairs = [(row, result) for row, result in results if result["ctr"]["measured"]]
    figures: Figures = {
        "refused": len(rows) - len(results),
        "not measured": len(results) - len(pairs),
        "interval coverage": share([_covered(*pair) for pair in pairs]),
        "mean interval width": round(
            np.mean([np.ptp(reply["ctr"]["interval"]) for _, reply in pairs]), 3
        ),
    }
    for source in sorted({row["source"] for row in rows}):
        own = [pair for pair in pairs if pair[0]["source"] == source]
        errors = np.array([reply["ctr"]["value"] - float(row["ctr"]) for row, reply in own])
        figures[source] = {
            "mean absolute error": text(mean(np.abs(errors)), digits=4),
            "bias": round(np.mean(errors), 4),
            "Dice, lungs": round(
                np.mean([_dice(*pair, slice(2), ("right lung", "left lung")) for pair in own]), 3
            ),
            "Dice, heart": round(
                np.mean([_dice(*pair, slice(2, 3), ("heart",)) for pair in own]), 3
            ),
            "interval coverage": round(np.mean([_covered(*pair) for pair in own]), 3),
        }
    return figures
