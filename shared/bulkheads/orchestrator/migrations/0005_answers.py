"""What turns are found by, and what a rollout learns of answers."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_COUNTS = ("differed", "slipped", "wavered", "noise")
_FAULTS = ("unknown", "failed", "timeout", "unavailable")


def upgrade() -> None:
    for name in ("status", "experts", "feedback"):
        op.add_column("ledger", sa.Column(name, sa.String))
    _describe_turns()
    for name in ("user_id", "feedback"):
        op.create_index(f"ix_ledger_{name}", "ledger", [name])
    op.create_table(
        "rollout_differences",
        sa.Column("rollout_id", sa.String, primary_key=True),
        sa.Column("kind", sa.String, primary_key=True),
        *(sa.Column(name, sa.Integer, nullable=False) for name in _COUNTS),
        sa.Column("met_at", sa.Double, nullable=False),
    )
    op.create_table(
        "rollout_examples",
        sa.Column("id", sa.String, primary_key=True),
        *(sa.Column(name, sa.String, nullable=False) for name in ("rollout_id", "kind", "user_id")),
        sa.Column("pair", sa.JSON, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
    )


def _describe_turns() -> None:
    """Only its spans say how an earlier turn ended: in its worst fault, or as its last call did."""
    connection, last = op.get_bind(), ""
    page = sa.text(
        "SELECT trace_id, trace FROM ledger WHERE trace_id > :last ORDER BY trace_id LIMIT 1000"
    ).columns(trace=sa.JSON)
    change = sa.text("UPDATE ledger SET status = :status, experts = :experts WHERE trace_id = :id")
    while rows := connection.execute(page, {"last": last}).all():
        described = []
        for last, trace in rows:
            ended = [span["status"] for span in trace["spans"] if span["kind"] != "answer"]
            status = next((each for each in _FAULTS if each in ended), (ended or ["ok"])[-1])
            experts = sorted({(span["expert"], span["revision"]) for span in trace["spans"]})
            status = status if status.isidentifier() else "ok"  # its user could rewrite a span
            described.append({"id": last, "status": status, "experts": json.dumps(experts)})
        connection.execute(change, described)
