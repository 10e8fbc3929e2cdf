"""A short setting that would take gigabytes, hours or the whole stack is refused."""

import functools
import resource

import pytest
from support.market import finish

# Far more than a refusal needs. They keep a regression from taking the machine with it.
LIMITS = {resource.RLIMIT_CPU: 10, resource.RLIMIT_DATA: 2 << 30, resource.RLIMIT_CORE: 0}


def nested(form, innermost, depth):
    return functools.reduce(lambda inner, _: form.format(inner), range(depth), innermost)


def run_within_limits(market):
    process = market.start("coverage-check", "--threads=2", env={"POLARS_MAX_THREADS": 2})
    for kind, limit in LIMITS.items():
        resource.prlimit(process.pid, kind, (limit, limit))
    return finish(process)


@pytest.mark.parametrize(
    "predicate",
    [
        pytest.param(nested("NULLIF({}, 1)", "model_year", 16) + " > 0", id="16 NULLIFs"),
        pytest.param(nested("NULLIF({}, 1)", "model_year", 40) + " > 0", id="40 NULLIFs"),
        pytest.param(nested("({} BETWEEN FALSE AND TRUE)", "code_guides_exists", 22), id="BETWEENs"),
        pytest.param("LPAD(model_code, 2000000000) = 'a'", id="LPAD"),
        pytest.param("RPAD(model_code, 2000000000, 'x') = 'a'", id="RPAD"),
        pytest.param(nested("REPLACE({}, 'D', '" + "D" * 100 + "')", "model_code", 6) + " = 'a'", id="REPLACEs"),
    ],
)
def test_a_predicate(market, predicate):
    market.coverage["orderable_models_filter"] = predicate
    run_within_limits(market).expect(2, "orderable_models_filter")


@pytest.mark.parametrize("tail", ["+1", "|abs", "~1"])
def test_a_template_with_a_chain_of_operators(market, tail):
    market.coverage["min_candidates_per_model"] = "{{ 1" + tail * (600_000 // len(tail)) + " }}"
    assert len(run_within_limits(market).expect(2, "min_candidates_per_model").stderr) < 2000
