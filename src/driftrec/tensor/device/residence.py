"""Moves a fit's data to a device, once it is known to fit there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from scipy.sparse import csr_array

from driftrec.kernels.executor import Executor, Threads
from driftrec.tensor.cells import Cells
from driftrec.tensor.device import require_room, working_on
from driftrec.tensor.device.objective import DeviceObjective
from driftrec.tensor.device.parts import part_size
from driftrec.tensor.device.sums import BAG
from driftrec.tensor.similarity import Similarities

_BYTES_IN_A_VARIABLE = 150  # the solver's vectors, the stack, and the sums on their way to it
_BYTES_IN_A_CELL = 24
_BYTES_IN_A_FIBRE = 48
_BYTES_IN_AN_ATTRIBUTE = 48
_BYTES_IN_AN_ENTRY = 6  # of a band, with those that fill its squares
_BYTES_IN_A_WORKING_NUMBER = 24


@contextmanager
def objective_on(
    device: torch.device,
    x: Cells,
    y: csr_array,
    build_z: Callable[..., Similarities | None],
    rank: int,
    executor: Executor,
) -> Iterator[DeviceObjective]:
    """The objective, for one descent. `build_z` takes the `foresee` of `similarities`."""

    def foresee(listed: float, tiled: float) -> None:
        needed = bytes_needed(x, y, rank, device, listed, tiled)
        settings = "rank or neighbours" if listed or tiled else "rank"
        remedy = f"Lower the setting {settings}, or name no device."
        require_room(device, needed, f"A fit of rank {rank:,}", remedy)

    foresee(0, 0)
    with working_on(device, executor.count if isinstance(executor, Threads) else None):
        yield DeviceObjective(x, y, build_z(foresee=foresee), rank, device)


def bytes_needed(
    x: Cells, y: csr_array, rank: int, device: torch.device, listed: float, tiled: float
) -> float:
    """The memory that a fit takes on the device, with so many cells and entries in Z."""
    (users, items, periods), sides = x.shape, 2 if listed or tiled else 1
    variables = (sides * (users + periods) + items + y.shape[1]) * rank
    # Z has a fibre only where X has one.
    cells, fibres = len(x) + listed, len(x.fibres()) * (2 if listed else 1)
    working = min(cells + 2 * (rank * (fibres + cells / BAG) + tiled), part_size(device))
    return float(
        _BYTES_IN_A_VARIABLE * variables
        + _BYTES_IN_A_CELL * cells
        + _BYTES_IN_A_FIBRE * fibres
        + _BYTES_IN_AN_ATTRIBUTE * y.nnz
        + _BYTES_IN_AN_ENTRY * tiled
        + _BYTES_IN_A_WORKING_NUMBER * working
    )
