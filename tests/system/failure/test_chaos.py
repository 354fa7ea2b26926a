from tests.system.failure.chaos import chaos, told


async def test_a_short_chaos_run_applies_nothing_twice_and_loses_nothing(tmp_path):
    report = await chaos(tmp_path, writes=24, clients=8, faults=3, seed=22)
    assert report.broken == []
    assert told(report)["ok"] > 0
