"""The statistics of `gmm_kernel`, in plain PyTorch and float32, for a GPU."""

import torch

from isogloss.core.arrays import Array

_POSTERIORS = 1 << 28  # at a time: 1 GB
_GROUP = 4096  # frames summed in float32 before the sum moves to float64
_LN2 = 0.6931471805599453


def accumulate(frames: torch.Tensor, centre: Array, rows: Array) -> Array:
    dims, device = len(centre), frames.device
    width = -(-rows.shape[1] // 8) * 8  # cuBLAS has its fastest kernels for aligned rows
    weights = torch.zeros(width, len(rows), device=device)
    weights[: rows.shape[1]] = torch.from_numpy(rows).to(device).T * _LN2
    shift = torch.from_numpy(centre).to(device)
    sums = torch.zeros(width, len(rows), dtype=torch.float64, device=device)
    for block in frames.split(max(_GROUP, _POSTERIORS // len(rows))):
        # Rows past the last frame stay zero, and so add nothing.
        columns = torch.zeros(-(-len(block) // _GROUP) * _GROUP, width, device=device)
        ones, linear, square = columns[: len(block), : rows.shape[1]].split([1, dims, dims], dim=1)
        ones.fill_(1)
        torch.square(torch.sub(block, shift, out=linear), out=square)
        posteriors = (columns @ weights).softmax(dim=1).view(-1, _GROUP, len(rows))
        sums += (columns.view(-1, _GROUP, width).mT @ posteriors).sum(dim=0, dtype=torch.float64)
    result: Array = sums[: rows.shape[1]].T.cpu().numpy()
    return result


def posteriors(frames: torch.Tensor, centre: Array, rows: Array) -> torch.Tensor:
    """(..., frames, dims) to (..., mixtures, frames)."""
    centred = frames - torch.from_numpy(centre).to(frames.device)
    columns = torch.cat([torch.ones_like(centred[..., :1]), centred, centred.square()], dim=-1)
    return (torch.from_numpy(rows).to(frames.device) * _LN2 @ columns.mT).softmax(dim=-2)
