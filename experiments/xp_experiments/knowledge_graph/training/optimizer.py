"""Updates only the rows that a step has read."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn

import xp
from xp_experiments.knowledge_graph.kernels import steps


class RowOptimizer:
    """SGD or Adagrad on sparse gradients. Between processes, only those gradients travel.

    It is no `torch.optim.Optimizer`, whose first use imports torch's compiler for seconds.
    """

    def __init__(
        self,
        lr_scales: Mapping[nn.Parameter, float],
        rate: float,
        *,
        adaptive: bool,
        weight_decay: float = 0.0,
        clip: float | None = None,
    ) -> None:
        self.lr_scales = lr_scales  # what each table's rate is multiplied by
        self.sums = [
            torch.zeros_like(_as_rows(table)[: None if adaptive else 0]) for table in lr_scales
        ]
        self.param_groups = [{"lr": rate}]
        self.adaptive, self.weight_decay, self.clip = adaptive, weight_decay, clip

    @cached_property
    def arrays(self) -> dict[nn.Parameter, tuple[xp.Array, ...]]:
        """The tables as the kernels take them, where those can be used."""
        if self.weight_decay or self.clip or not self.sums[0].is_cpu:
            return {}
        return {
            table: (rows.numpy(), sums.numpy(), np.full(len(rows), -1, np.int32))
            for table, sums in zip(self.lr_scales, self.sums, strict=True)
            for rows in [_as_rows(table.detach())]
        }

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients and forget them."""
        for (parameter, lr_scale), sums in zip(self.lr_scales.items(), self.sums, strict=True):
            if parameter.grad is None:
                continue
            table, gradient, parameter.grad = _as_rows(parameter), parameter.grad, None
            if not gradient.is_sparse:
                gradient = gradient.reshape(table.shape).to_sparse(1)
            gradient, rate = _of_all_processes(gradient), lr_scale * self.param_groups[0]["lr"]
            if self.arrays:
                rows, gradients = gradient._indices()[0], gradient._values().contiguous()
                steps.apply(
                    self.arrays[parameter], rows.contiguous().numpy(), gradients.numpy(), rate
                )
            else:
                self._apply(table, sums, gradient.coalesce(), rate)

    def _apply(self, table: Tensor, sums: Tensor, gradient: Tensor, rate: float) -> None:
        rows, gradients = gradient.indices()[0], gradient.values()
        vectors = table.index_select(0, rows)
        if self.weight_decay:
            gradients = gradients.add(vectors, alpha=self.weight_decay)
        if self.clip:
            gradients = gradients.renorm(2, 0, self.clip)
        if self.adaptive:
            totals = sums.index_select(0, rows).addcmul_(gradients, gradients)
            sums.index_copy_(0, rows, totals)
            gradients = gradients / totals.sqrt_().add_(steps.EPSILON)
        table.index_copy_(0, rows, vectors.sub_(gradients, alpha=rate))

    def state_dict(self) -> dict[str, Any]:
        return {"sums": self.sums}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for sums, saved in zip(self.sums, state["sums"], strict=True):
            sums.copy_(saved)


def _as_rows(parameter: Tensor) -> Tensor:
    return parameter.view(len(torch.atleast_1d(parameter)), -1)


def _of_all_processes(gradient: Tensor) -> Tensor:
    """The same sum in every process, so that their copies of a table stay equal."""
    process, processes = xp.devices.rank(), xp.devices.world_size()
    if processes == 1:
        return gradient
    gradient = gradient.coalesce()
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
    return torch.sparse_coo_tensor(
        gathered[0][None], gathered[1], gradient.shape, check_invariants=False
    )
