"""What `info`, `adapt` and `bundle` print of imported classifiers and of bundles."""

import textwrap

from isogloss.core.text import printable
from isogloss.model.bundle import needs
from isogloss.model.model import Model
from isogloss.reports.text import count, table


def imported_summary(model: Model) -> str:
    """Someone else's classifier: where it is from, its labels, and whether it is calibrated."""
    source = model.parts[0].source
    origin = [f"A transformers classifier: {source.title}", f"weights: SHA-256 {source.weights}"]
    if source.commit:
        origin.append(f"commit: {source.commit}")
    labels = printable(f"{count(len(model.labels), 'label')}: {', '.join(model.labels)}")
    return "\n\n".join(
        [
            "\n    ".join(map(printable, origin)),
            textwrap.fill(labels, 100, break_on_hyphens=False),
            f"It hears one voice's speech at a time, in windows of about {model.analysis.window} s."
            "\nIts training is not known, so it has no held-out figures and never says `unknown`.",
            calibration_summary(model),
        ]
    )


def calibration_summary(model: Model) -> str:
    """Whether an imported classifier has been calibrated, and on what."""
    if not (model.options.calibrate and model.record.adaptations):
        return (
            "Its probabilities are uncalibrated, and only rank the labels. To calibrate them:\n"
            "    isogloss adapt MODEL LABELLED.csv -o calibrated.isogloss"
        )
    record = model.record.adaptations[-1]
    shifted = "shifted, and " if model.calibration.offsets.any() else ""
    return (
        f"Calibrated on {count(record.labelled, 'labelled recording')} of "
        f"{count(len(record.shares), 'dialect')}.\n"
        f"Its log-probabilities were {shifted}scaled by {record.scale:.2f}.\n"
        f"{record.left_out.describe()}"
    ).rstrip()


def bundle_summary(model: Model) -> str:
    """A bundle's networks with their licences, and what else its user needs."""
    licences = model.networks.licences if model.networks else {}
    rows = [[name, licence or "not known"] for name, licence in licences.items()]
    lines = [table([["Network", "Licence"], *rows], "<<"), ""] if rows else []
    lines.append("It is a bundle, for giving away and for use offline.")
    lines += (printable(f"It needs {need}.") for need in needs(model))
    return "\n".join(lines)
