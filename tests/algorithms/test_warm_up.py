"""Once a recommender exists, nothing more is compiled or loaded."""

import subprocess
import sys
from itertools import product
from pathlib import Path

from numba.core.dispatcher import Dispatcher

from recsys_core import Recommender
from tests.algorithms.twin import SIMILARITIES, stream


def compiled_forms():
    modules = [module for name, module in sys.modules.items() if name.startswith("recsys_core.")]
    kernels = {
        value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)
    }
    return {(kernel.py_func.__name__, signature) for kernel in kernels for signature in kernel.signatures}


def use_everything():
    rec = Recommender(max_history=30)
    ready = compiled_forms()
    events = stream(0, 30, 200, 3000, [1, 2.5, 5])
    for start in range(0, len(events), 500):
        rec.update(events[start : start + 500])
    extras = [
        {},
        {"centered": True, "variant": "plain", "shrinkage": 3, "viewed": ["i1"], "ratings": {"i2": 1}},
    ]
    filters = [{"min_support": 1, "seen_within": 5}, {"candidates": ["i5"], "exclude": ["i6"]}, {"n": 500}]
    for algorithm, similarity, extra in product(rec.context.algorithms, [None, *SIMILARITIES], extras):
        options = {"algorithm": algorithm, "similarity": similarity, **extra}
        for user in ("u1", "stranger"):
            rec.predict(user, "i0", explain=True, **options)
            rec.recommend(user, 2, explain=True, categories=["a"], **options)
            for more in filters:
                rec.recommend(user, **options, **more)
            rec.similar_users(user, similarity=similarity)
        rec.similar_items(["i0", "i1"] if extra else "i0", 500, similarity=similarity)
    rec.search_items("red n")
    assert len(ready) > 20
    assert compiled_forms() == ready, compiled_forms() - ready


def test_no_query_waits_for_a_compile():
    code = "from tests.algorithms.test_warm_up import use_everything; use_everything()"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])
