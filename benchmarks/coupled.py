"""The coupled objective on Online Retail (three-month periods, rank 20), beside its peers.

    python -m benchmarks.coupled [--full] [PART ...]

The parts are `evaluation`, `similarity` and `descent`. `evaluation` needs pyttb and 8 GB.
"""

import argparse
from collections.abc import Callable

import numpy as np
from scipy.optimize import OptimizeResult
from scipy.optimize import minimize as scipy_minimize
from scipy.sparse import csr_array

import driftrec as dr
from benchmarks.common import best_time, best_times, hardware, print_table, timed
from benchmarks.logs import retail
from benchmarks.numpy_baseline import MaskedTerm
from driftrec.data.periods import Periods
from driftrec.kernels.executor import Threads, single_threaded_blas
from driftrec.tensor.cells import Cells
from driftrec.tensor.dynamics import exponential_decay, preference_dynamics
from driftrec.tensor.ncg import Limits, minimize
from driftrec.tensor.objective import CoupledObjective
from driftrec.tensor.points import Space
from driftrec.tensor.similarity import similarities

RANK, OMEGA, PERIOD, PEER_ITERATIONS = 20, 3, "3mo", 200
Evaluate = Callable[[np.ndarray], tuple[float, np.ndarray]]


def scipy_similarities(counts: Cells) -> list[csr_array]:
    """Each period of Z from three sparse products, which all have the same pattern."""
    slices = []
    for period in range(counts.shape[2]):
        here = counts.period == period
        places = (counts.user[here], counts.item[here])
        x = csr_array((counts.value[here], places), counts.shape[:2])
        had = x.sign()
        z, shared, norms = x @ x.T, had @ had.T, x.power(2) @ had.T
        # Transposing sorts the indices in linear time, and two of the three are symmetric.
        z, shared, norms = z.T.tocsr(), shared.T.tocsr(), norms.T.tocsr()
        z.data *= np.minimum(shared.data / OMEGA, 1) / np.sqrt(norms.data * norms.T.tocsr().data)
        z.data[z.indices == np.repeat(np.arange(z.shape[0]), np.diff(z.indptr))] = 0
        z.eliminate_zeros()
        slices.append(z)
    return slices


class Problem:
    """X and Z, in our form and as the coordinates that the peers start from."""

    def __init__(self) -> None:
        self.log = retail().ordered()
        grid = Periods.covering(self.log.clock, self.log.time[0], self.log.time[-1], PERIOD)
        self.counts = Cells.of(self.log, grid)
        self.x = x = exponential_decay(self.counts, preference_dynamics(self.counts))
        slices = [z.tocoo() for z in scipy_similarities(self.counts)]
        parts = [(z.row, z.col, np.full(z.nnz, t), z.data) for t, z in enumerate(slices)]
        z = [np.concatenate(column) for column in zip(*parts, strict=True)]
        users, _, periods = x.shape
        self.tensors = [
            (x.user, x.item, x.period, x.value, x.shape),
            (*z, (users, users, periods)),
        ]
        self.ours = self.objective(2)
        self.start = self.ours.start(0)

    def objective(self, threads: int) -> CoupledObjective:
        z = similarities(self.counts, OMEGA, Threads(threads))
        return CoupledObjective(self.x, None, z, RANK, Threads(threads))

    def peer(self, term: Callable[..., Callable[..., tuple]]) -> Evaluate:
        """The objective from a peer's masked CP term, checked against ours."""
        of_x, of_z = (term(*tensor) for tensor in self.tensors)

        def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
            f = self.ours.factors(point)
            x_value, x_users, *x_rest = of_x(f.A1, f.A2, f.A3)
            z_value, z_users, *z_rest = of_z(f.A1, f.U1, f.U2)
            return x_value + z_value, np.concatenate([x_users + z_users, *x_rest, *z_rest]).ravel()

        for ours, theirs in zip(self.ours.evaluate(self.start), evaluate(self.start), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * np.abs(theirs).max())
        return evaluate


def pyttb_term(rows, columns, periods, values, shape) -> Callable[..., tuple]:
    import pyttb
    from pyttb.gcp import fg, handles

    data, mask = np.zeros(shape, order="F"), np.zeros(shape, order="F")
    data[rows, columns, periods], mask[rows, columns, periods] = values, 1
    tensor = pyttb.tensor(data, copy=False)

    def term(*factors: np.ndarray) -> tuple:
        model = pyttb.ktensor(list(factors))
        value, gradient = fg.evaluate(model, tensor, mask, handles.gaussian, handles.gaussian_grad)
        return tuple(part / (2 * len(values)) for part in (value, *gradient))

    return term


def report(title: str, seconds: dict[str, float]) -> None:
    ours = seconds["driftrec, 2 threads"]
    rows = ({"": name, "ms": 1e3 * s, "against 2 threads": s / ours} for name, s in seconds.items())
    print_table(rows, title)


def evaluation(problem: Problem) -> None:
    peers = {"pyttb, masked GCP": pyttb_term, "NumPy baseline": MaskedTerm}
    seconds = {}
    for name, term in peers.items():
        evaluate = problem.peer(term)
        seconds[name] = best_time(lambda evaluate=evaluate: evaluate(problem.start), 2)
    one, two = problem.objective(1), problem.ours
    jobs = {
        "driftrec, 1 thread": lambda: one.evaluate(problem.start),
        "driftrec, 2 threads": lambda: two.evaluate(problem.start),
    }
    cells = " and ".join(f"{size:,} cells of {name.upper()}" for name, size in two.cells.items())
    report(f"Objective and gradient on {cells}", seconds | best_times(jobs, 50))


def similarity(problem: Problem) -> None:
    jobs = {
        "SciPy's sparse products": lambda: scipy_similarities(problem.counts),
        "driftrec, 1 thread": lambda: similarities(problem.counts, OMEGA, Threads(1)),
        "driftrec, 2 threads": lambda: similarities(problem.counts, OMEGA, Threads(2)),
    }
    report("Building Z", best_times(jobs, 4))


def descent(problem: Problem, full: bool = False) -> None:
    """Our whole fit, Z included, against the peer's descent alone, from the same start.

    Unless `full`, SciPy's CG runs on our kernels, and its time is its number of evaluations times
    that of the baseline's quickest.
    """

    def scipy_cg(evaluate: Evaluate) -> OptimizeResult:
        options = {"maxiter": PEER_ITERATIONS, "gtol": 0}
        return scipy_minimize(evaluate, problem.start, jac=True, method="CG", options=options)

    def ours_in_float64(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = problem.ours.evaluate(point)
        return value, gradient.astype(np.float64)

    baseline, name = problem.peer(MaskedTerm), "SciPy's CG on the NumPy baseline"
    with single_threaded_blas():
        if full:
            seconds, theirs = timed(lambda: scipy_cg(baseline))
        else:
            theirs, name = scipy_cg(ours_in_float64), f"{name}, projected"
            seconds = theirs.nfev * best_time(lambda: baseline(problem.start))
        space = Space(problem.ours)
        _, record = minimize(space, space.start(0), Limits(5 * PEER_ITERATIONS))
    iterations = int(np.flatnonzero(np.array(record.values) <= theirs.fun)[0])
    model = dr.create("eupd-ctf2", rank=RANK, omega=OMEGA, period=PERIOD, iterations=iterations)
    events = problem.log.to_frame()
    ours = best_time(lambda: model.fit(events, threads=2), 2)
    print(f"SciPy: {theirs.fun:.6f} after {theirs.nit} iterations and {theirs.nfev} evaluations")
    print(f"driftrec: {model.convergence} and {model.convergence.evaluations} evaluations")
    report("Reaching that value", {name: seconds, "driftrec, 2 threads": ours})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["evaluation", "similarity", "descent"])
    parser.add_argument("--full", action="store_true", help="run the peer's descent, for minutes")
    options = parser.parse_args()
    print(hardware())
    problem = Problem()
    parts = {"evaluation": evaluation, "similarity": similarity}
    parts["descent"] = lambda problem: descent(problem, options.full)
    for part in options.parts:
        parts[part](problem)


if __name__ == "__main__":
    main()
