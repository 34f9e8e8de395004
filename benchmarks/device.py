"""The coupled objective and a fit of eupd-ctf2 on one of PyTorch's devices, beside the kernels.

    python -m benchmarks.device [DEVICE] [--scale N] [--iterations N]

The logs are simulated. It exits with 1 if the device's value or gradient is not the kernels', or if
two fits on it differ.
"""

import argparse
import sys

import numpy as np
import torch

import driftrec as dr
from benchmarks.common import best_time, hardware, print_table, timed
from driftrec.kernels.executor import Threads, single_threaded_blas
from driftrec.progress import quiet
from driftrec.tensor.cells import Cells
from driftrec.tensor.device import choose_device
from driftrec.tensor.device.objective import DeviceObjective
from driftrec.tensor.features import Features
from driftrec.tensor.ncg import Limits, minimize
from driftrec.tensor.objective import CoupledObjective
from driftrec.tensor.points import Space
from driftrec.tensor.similarity import similarities

EVENTS, MOST_DIFFERENCE = 200_000, 1e-4


def evaluation(log: dr.EventLog, settings: dict, device: torch.device) -> dict:
    """Both objectives, ten iterations into a descent. Reading a value waits for the device."""
    plan, threads = dr.EUPDCTF(**settings).settings, Threads()
    x, table = Cells.of(log, plan.periods(log)), log.user_attributes.rows(log.users.texts)
    data = (x, Features.fit(table).encode(table))
    z = similarities(x, plan.omega, threads, plan.neighbours)
    sending, theirs = timed(lambda: DeviceObjective(*data, z, plan.rank, device))
    with single_threaded_blas():
        ours = CoupledObjective(*data, z, plan.rank, threads)
        space = Space(ours)
        point = minimize(space, space.start(0), Limits(10))[0].array()
        value, gradient = ours.evaluate(point)
        kernels = best_time(lambda: ours.evaluate(point), 10)
    sent = torch.from_numpy(point).to(device, torch.float64)
    found, slopes = theirs.evaluate(sent)
    return {
        "cells of X": ours.cells["x"],
        "cells of Z": ours.cells["z"],
        "kernels, ms": 1e3 * kernels,
        "device, ms": 1e3 * best_time(lambda: theirs.evaluate(sent), 10),
        "sending, ms": 1e3 * sending,
        "value": abs(found / value - 1),
        "gradient": np.linalg.norm(slopes.cpu().numpy() - gradient) / np.linalg.norm(gradient),
    }


def fit(log: dr.EventLog, settings: dict, device: torch.device) -> dict:
    """The quicker of two fits on each."""
    row = {}
    for name, where in (("kernels", None), ("device", str(device))):
        runs = [timed(lambda w=where: dr.EUPDCTF(**settings).fit(log, device=w)) for _ in range(2)]
        seconds, (first, second) = zip(*runs, strict=True)
        row |= {f"{name}, s": min(seconds), f"{name}, objective": first.convergence.values[-1]}
    return row | {"repeats": all(map(np.array_equal, first.factors, second.factors))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", default="cuda")
    parser.add_argument("--scale", type=int, default=1, help=f"multiply the {EVENTS:,} events")
    parser.add_argument("--iterations", type=int, default=30, help="of each fit")
    options = parser.parse_args()
    try:
        device = choose_device(options.device, "eupd-ctf2", float64=True)
    except dr.DriftrecError as error:
        sys.exit(str(error))
    card = torch.cuda.get_device_name(device) if device.type == "cuda" else device
    print(f"{hardware()}; {card}, PyTorch {torch.__version__}")
    # The exact Z grows with the square of the users, and the capped one with their number.
    cases = {
        "exact Z": (round(2000 * options.scale**0.5), {}),
        "neighbours=20": (10_000 * options.scale, {"neighbours": 20}),
    }
    evaluations, fits = [], []
    with quiet():
        for name, (users, settings) in cases.items():
            log = dr.simulate(EVENTS * options.scale, users, ratings=False)
            settings |= {"iterations": options.iterations}
            evaluations.append({"": name, "users": users} | evaluation(log, settings, device))
            fits.append({"": name} | fit(log, settings, device))
    print_table(evaluations, "Value and gradient, and their relative differences")
    print_table(fits, f"A fit of {options.iterations} iterations")
    close = all(
        row[part] < MOST_DIFFERENCE for row in evaluations for part in ("value", "gradient")
    )
    if not (close and all(row["repeats"] for row in fits)):
        sys.exit(f"The results on {device} are wrong, or do not repeat.")


if __name__ == "__main__":
    main()
