"""Stored tensors, and arithmetic on whole tensors."""

# mypy: allow-subclassing-any
from math import prod

import torch
from torch import Tensor, nn


class Table(nn.Module):
    """A stored tensor, the same for every example."""

    def __init__(
        self,
        size: tuple[int, ...],
        start: float = 0.0,
        learned: bool = True,
    ) -> None:
        super().__init__()
        table = torch.empty(size).fill_(start)
        if learned:
            self.table = nn.Parameter(table)
        else:
            self.register_buffer("table", table)

    def forward(self, x: Tensor) -> Tensor:
        # These zeros give it the batch, and the layers before it a gradient.
        zeros = 0 * x.flatten(1)[:, 0].sign()
        return zeros.view(-1, *[1] * self.table.dim()) + self.table


class Lookup(nn.Module):
    """Picks positions by stored indices."""

    def __init__(self, size: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("indices", torch.arange(prod(size)).view(size))

    def forward(self, x: Tensor) -> Tensor:
        row = x.flatten(2)
        return row[:, :, self.indices % row.shape[2]]


class MatrixProduct(nn.Module):
    """The product of two stacks of matrices, whose columns are the channels."""

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return (x.movedim(1, -1) @ y.movedim(1, -1)).movedim(-1, 1)


class Power(nn.Module):
    """x ** exponent."""

    def __init__(self, exponent: float) -> None:
        super().__init__()
        self.exponent = exponent

    def forward(self, x: Tensor) -> Tensor:
        return x**self.exponent


class Exp(nn.Module):
    """e ** x."""

    def forward(self, x: Tensor) -> Tensor:
        return x.exp()


class L2Norm(nn.Module):
    """x / max(norm, eps), with the Euclidean norm of the channels."""

    def __init__(self, eps: float = 1e-12) -> None:
        super().__init__()
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.normalize(x, dim=1, eps=self.eps)
