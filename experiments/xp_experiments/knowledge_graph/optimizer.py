"""Updates only the rows that a step has read."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, distributed, nn

import xp

EPSILON = 1e-10


class RowOptimizer:
    """SGD, or Adagrad with one sum of squares for each row (as in PyTorch-BigGraph), which
    needs no second table. Between processes, only the gradients of those rows travel.

    It is no `torch.optim.Optimizer`, whose first use imports torch's compiler for seconds.
    """

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        rate: float,
        *,
        adaptive: bool,
        weight_decay: float = 0.0,
        clip: float | None = None,
    ) -> None:
        self.tables = list(parameters)
        self.sums = [table.new_zeros(len(torch.atleast_1d(table))) for table in self.tables]
        self.param_groups = [{"lr": rate}]
        self.adaptive, self.weight_decay, self.clip = adaptive, weight_decay, clip

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients and forget them."""
        for parameter, sums in zip(self.tables, self.sums, strict=True):
            if parameter.grad is None:
                continue
            table, gradient = parameter.view(len(sums), -1), parameter.grad
            if not gradient.is_sparse:
                gradient = gradient.reshape(table.shape).to_sparse(1)
            gradient = _of_all_processes(gradient.coalesce())
            rows, slopes = gradient.indices()[0], gradient.values()
            if self.weight_decay:
                slopes.add_(table.index_select(0, rows), alpha=self.weight_decay)
            if self.clip:
                slopes = slopes.renorm(2, 0, self.clip)
            if self.adaptive:
                totals = sums[rows] + torch.linalg.vector_norm(slopes, dim=1) ** 2 / table.shape[1]
                sums[rows] = totals
                slopes /= (totals.sqrt() + EPSILON)[:, None]
            table.add_(gradient_of(rows, slopes, table), alpha=-self.param_groups[0]["lr"])
            parameter.grad = None

    def state_dict(self) -> dict[str, Any]:
        return {"sums": self.sums}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for sums, saved in zip(self.sums, state["sums"], strict=True):
            sums.copy_(saved)


def gradient_of(rows: Tensor, slopes: Tensor, like: Tensor, *, are_distinct: bool = True) -> Tensor:
    return torch.sparse_coo_tensor(
        rows[None], slopes, like.shape, is_coalesced=are_distinct, check_invariants=False
    )


def _of_all_processes(gradient: Tensor) -> Tensor:
    """The same sum in every process, so that their copies of a table stay equal."""
    process, processes = xp.devices.team()
    if processes == 1:
        return gradient
    counts = torch.zeros(processes, dtype=torch.int64)
    counts[process] = gradient.values().shape[0]
    distributed.all_reduce(counts)
    gathered = []
    for own in (gradient.indices()[0].cpu(), gradient.values().cpu()):
        everything = own.new_empty(int(counts.sum()), *own.shape[1:])
        parts = everything.split(counts.tolist())
        parts[process].copy_(own)
        sending = [distributed.broadcast(part, n, async_op=True) for n, part in enumerate(parts)]
        for transfer in sending:
            transfer.wait()
        gathered.append(everything.to(gradient.device))
    return gradient_of(gathered[0], gathered[1], gradient, are_distinct=False).coalesce()
