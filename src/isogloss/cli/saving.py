"""What commands share in checking and writing their outputs."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

import isogloss
from isogloss.cli.terminal import note, show, show_json
from isogloss.runtime.outputs import Output

if TYPE_CHECKING:
    from isogloss import Comparison, Evaluation, Model


def check_model_output(output: Path, overwrite: bool) -> None:
    from isogloss.model.file import MODEL

    Output.file(MODEL, output, overwrite)


def save_model(model: Model, output: Path, overwrite: bool, summary: str | None) -> None:
    from isogloss.model.file import describe

    model.save(output, overwrite=overwrite)
    if summary is None:
        show_json(describe(model))
    else:
        show(summary)
    note(f"\nSaved {output}")


def check_report_outputs(report: Path | None, export: Path | None, overwrite: bool) -> None:
    if report or export:
        from isogloss.reports.report import EXPORT, REPORT

        if export:
            Output.files(EXPORT, export, overwrite=overwrite)
        if report and report.parent == export:  # which may be yet to be made
            Output.files(REPORT, export, [report.name], overwrite)
        elif report:
            Output.file(REPORT, report, overwrite)


def save_reports(
    outcome: Evaluation | Comparison, report: Path | None, export: Path | None, overwrite: bool
) -> None:
    if export:
        isogloss.export_report(outcome, export, overwrite=overwrite)
    if report:
        isogloss.write_report(outcome, report, overwrite=overwrite)
    raise typer.Exit(any(row.unreadable for row in outcome.skipped))
