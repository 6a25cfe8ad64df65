"""The kernels that send messages, as functions that torch can differentiate."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

import xp
from xp_experiments.knowledge_graph.kernels import messages

Routes = tuple[xp.Array, xp.Array, xp.Array, xp.Array]


def send(states: Tensor, routes: Routes, *tables: Tensor) -> Tensor:
    """Add messages to `states`, in place. `routes` has a row of each of three tables, whose
    product is a message, and then the row that receives it."""
    sent: Tensor = _Send.apply(states, routes, *tables)  # type: ignore[no-untyped-call]
    return sent


def rows(table: Tensor, positions: xp.Array) -> Tensor:
    return table.index_select(0, torch.from_numpy(positions))


def placed(states: Tensor, positions: xp.Array, count: int) -> Tensor:
    """`count` rows of zeros, with the states at their positions."""
    zeros = states.new_zeros(count, *states.shape[1:])
    return zeros.index_add_(0, torch.from_numpy(positions), states)


class _Send(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: Tensor, routes: Routes, *tables: Tensor) -> Tensor:
        context.routes = routes
        context.tables = tuple(each.detach().contiguous().numpy() for each in tables)
        messages.send(states.detach().numpy(), context.tables, routes)
        context.mark_dirty(states)
        return states

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradients = tuple(np.zeros_like(each) for each in context.tables)
        messages.send_back(gradient.contiguous().numpy(), context.tables, context.routes, gradients)
        return gradient, None, *map(torch.from_numpy, gradients)
