"""What `finetune` prints."""

import shlex

from isogloss.core.text import printable
from isogloss.finetuning.finetune import Finetuning
from isogloss.reports.text import count, number, table


def finetuning_summary(done: Finetuning) -> str:
    trained, stopping, unheard = done.speakers
    rows = [["Epochs", "Balanced accuracy, %", "Cllr, bits", ""]]
    for own in done.rounds:
        figures = number(own.balanced_accuracy), number(own.cllr, False)
        rows.append([f"{own.epochs:.1f}", *figures, "kept" * (own is done.best)])
    system = printable(shlex.quote(f"encoder:model={done.folder}"))
    advice = (
        f"Now train on the same corpus, with --system {system}\n"
        f"That calibrates and estimates on the {count(unheard, 'speaker')} whom the encoder did "
        "not hear."
        if done.best.epochs
        else "Fine-tuning gained nothing, so the weights are the base encoder's. Train on that."
    )
    return (
        f"Fine-tuned on {count(trained, 'speaker')}. The windows of {stopping} others chose when "
        f"to stop, so their figures are hopeful:\n{table(rows, '>>><')}\n\n{advice}"
    )
