import pytest

from bulkheads.admin.rollouts import control, learning, record, watch


@pytest.fixture(autouse=True)
def _one_replica_that_looks_when_told(monkeypatch):
    for module in (control, record):
        monkeypatch.setattr(module, "NOTICE_SECONDS", 0)
    monkeypatch.setattr(watch, "_TICK_SECONDS", 3600)
    monkeypatch.setattr(learning, "CHECK_SECONDS", 20)
