from tests.fleets import Fleet, make_workspace


def test_an_import_does_not_load_the_chat_model(tmp_path):
    """Loading one is slow. This provider's package is not installed."""
    workspace = make_workspace(tmp_path / "workspace", ["orders"])
    fleet = Fleet(workspace, {"BULKHEADS_MODEL": "mistralai:mistral-large"}, runtime="dev")
    table = tmp_path / "orders.csv"
    table.write_text("order_id,customer,status,product,price\n#1001,ana,pending,Teapot,30.00\n")

    assert "Orders: 1 new." in fleet.cli("import", "orders", table).stdout
