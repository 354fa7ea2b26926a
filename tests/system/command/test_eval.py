"""`eval` on conversations, with the fleets that it starts itself."""

import json

from tests.fleets import ROOT, Fleet, make_workspace


def test_each_repeat_finds_the_imported_data_untouched(tmp_path):
    project = Fleet(make_workspace(tmp_path / "project", shop=["orders"]), runtime="dev")
    data, cases, saved = tmp_path / "shop.json", tmp_path / "cases.jsonl", tmp_path / "saved"
    for source, copy in [
        (ROOT / "services/orders/src/orders/sample.json", data),
        (ROOT / "examples/conversations.jsonl", cases),
    ]:
        copy.write_text(source.read_text().replace("W1000004", "W7000004"))
    look = {"say": "Where is order #W2000001?"}
    with cases.open("a") as file:
        file.write(json.dumps({"id": "x", "user": "mei", "turns": [look, look], "tell": ["sofa"]}))

    options = ["--repeats", 2, "--import", f"orders={data}", "--transcripts", saved]
    report = project.json("eval", cases, *options)

    failed = [(each["id"], each["faults"]) for each in report["conversations"] if each["faults"]]
    assert failed == [("x", ["Not told: sofa"])] * 2
    assert (report["passed"], report["repeated_lookups"]) == (4, 2)
    assert "#W7000004 is cancelled" in (saved / "cancel-2.txt").read_text()
    assert (saved / "logs/2/orders.log").exists()
    assert not project.home.exists()
    assert report.keys() >= {"cases", "pass_1", "pass_k", "cost", "repeats"}
    means = {"model_calls", "input_tokens", "output_tokens", "characters_shown"}
    assert report["per_conversation"].keys() >= means
    for each in report["conversations"]:
        assert each.keys() >= {"repeat", "passed", "cost", "characters_shown", "repeated_lookups"}
        assert each["passed"] or each["transcript"]
