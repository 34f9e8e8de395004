"""Seeds and threads."""

from threadpoolctl import ThreadpoolController

from tests.conformance import logs
from tests.conformance.subject import assert_same, everything


def test_the_same_seed_gives_the_same_model_twice(subject):
    assert_same(everything(subject.fit_shop(seed=5)), everything(subject.fit_shop(seed=5)))


def test_one_thread_and_two_give_the_same_model(subject):
    log = logs.shop(users=600, items=90, size=4000)  # enough for several blocks
    one, two = (
        everything(subject.fit(log, logs.shop_users(), threads=threads), threads=threads)
        for threads in (1, 2)
    )
    assert_same(one, two)


def test_blas_threads_never_nest_inside_ours(subject, monkeypatch):
    kind, counts = type(subject.shop()), []
    blas, fit = ThreadpoolController().select(user_api="blas"), kind._fit

    def watched(self, log, executor):
        fit(self, log, executor)
        counts.extend(library["num_threads"] for library in blas.info())

    monkeypatch.setattr(kind, "_fit", watched)
    with blas.limit(limits=2):
        subject.fit(logs.small(), threads=2)
        assert {library["num_threads"] for library in blas.info()} <= {2}
    assert set(counts) <= {1}
