import math

import pytest

from bettifit.bank import Bank, Plan, prior_stage
from bettifit.data.joint_prior import JointPrior
from bettifit.execution.queue import Backlog, Chunk, Part


@pytest.mark.parametrize("sizes", [[10], [4] * 7, [0, 1, 1000, 3]])
@pytest.mark.parametrize("count", [1, 3, 28, 2000])
def test_parts_cover_each_stage_once_and_evenly(sizes, count):
    dealt = [Part(number, count).shares(sizes) for number in range(1, count + 1)]
    for stage, size in enumerate(sizes):
        assert sorted(run for shares in dealt for run in shares[stage]) == list(range(size))
    totals = [sum(map(len, shares)) for shares in dealt]
    assert max(totals) - min(totals) <= 1


def test_two_commands_in_step_soon_stop_making_the_same_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("bettifit.execution.queue._REFRESH_TIME_SHARE", math.inf)
    stage = prior_stage("toy", JointPrior({}), root_seed=0, runs=1000)
    bank = Bank(tmp_path, Plan(seed=0, setup=None, summaries=None, models={"toy": None}))
    bank.add_stage(stage)
    backlogs, made = [Backlog(bank, [Chunk(stage, range(1000))], 1) for _ in "ab"], 0
    while taken := [(backlog, chunk) for backlog in backlogs if (chunk := backlog.take(1))]:
        for backlog, chunk in taken:
            backlog.finish(chunk, done := min(len(chunk.runs), 10))
            bank.store(stage, chunk.runs[:done], b"")
            made += done
    assert (bank.missing(stage), made < 1100) == ([], True)
