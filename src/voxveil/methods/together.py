"""Training several speakers as one batch, so that a GPU is given each operation once for all."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from voxveil.errors import ShortfallError
from voxveil.methods.base import Tensors, Training, Turn
from voxveil.models.products import onednn_on_amd


def train_together(trainings: Sequence[Training]) -> list[Tensors | ShortfallError]:
    results: dict[int, Tensors | ShortfallError] = {}
    kept: dict[int, Any] = dict.fromkeys(range(len(trainings)))
    while kept:
        alike: dict[object, dict[int, Turn]] = defaultdict(dict)
        for number, answer in kept.items():
            try:
                turn = trainings[number].send(answer)
            except StopIteration as end:
                results[number] = end.value
            except ShortfallError as shortfall:
                results[number] = shortfall
            else:
                shapes = tuple(tensor.shape for tensor in tree_leaves(turn.own))
                alike[turn.loss, turn.common, shapes][number] = turn
        kept = {}
        for turns in alike.values():
            kept.update(zip(turns, _take(list(turns.values())), strict=True))
    return [results[number] for number in range(len(trainings))]


def _take(turns: Sequence[Turn]) -> list[list[Tensor]]:
    """Speakers share no parameter, so the gradient of their summed losses is each one's own."""
    first = turns[0]
    device = next(tensor.device for tensor in tree_leaves(first.own) if tensor.requires_grad)

    def gathered(*each: Tensor) -> Tensor:
        return (torch.stack(each) if turns[1:] else each[0]).to(device, non_blocking=True)

    def loss_of(own: Any) -> tuple[Tensor, ...]:
        return first.loss(own, *first.common)

    with onednn_on_amd():
        own = tree_map(gathered, *(turn.own for turn in turns))
        losses, *kept = torch.vmap(loss_of)(own) if turns[1:] else loss_of(own)
        losses.sum().backward()
    if not turns[1:]:
        return [kept]
    return [[tensor[place] for tensor in kept] for place in range(len(turns))]


def by_rows(function: Callable[..., Tensor], *batches: Tensor) -> Tensor:
    """How a turn calls a network, or whatever else treats each row of a batch on its own.

    It is given all the speakers' rows as one plain batch. `vmap` has no rule for an LSTM, say.
    """
    is_alone = torch.func.debug_unwrap(batches[0]) is batches[0]
    return function(*batches) if is_alone else _ByRows.apply(function, *batches)


class _ByRows(torch.autograd.Function):
    """Only ever called under `vmap`, where autograd follows the function itself."""

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None: ...

    @staticmethod
    def vmap(info: Any, places: Any, function: Any, *batches: Tensor) -> tuple[Tensor, int]:
        rows = (b.movedim(at, 0).flatten(0, 1) for b, at in zip(batches, places[1:], strict=True))
        return function(*rows).unflatten(0, (info.batch_size, -1)), 0
