"""`bulkheads verify` on the sample shop."""

from tests.fleets import SHOP


def test_verify_passes_on_the_shop(shop):
    report = shop.json("verify")
    not_passed = {
        (each["service"], each["guarantee"]): each["outcome"]
        for each in report["findings"]
        if each["outcome"] != "pass"
    }
    without_writes = ("orchestrator", "knowledge_base", "reports")
    assert not_passed == {(service, "approval"): "n/a" for service in without_writes}
    assert {each["service"] for each in report["findings"]} == {"orchestrator", *SHOP}
    assert report["ok"]
