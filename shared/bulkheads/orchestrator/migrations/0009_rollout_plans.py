"""A rollout's plan in one piece. Format version 2 kept some of its keys under `more_plan`."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    rollouts = sa.table("rollouts", sa.column("expert"), sa.column("record", sa.JSON))
    for expert, record in op.get_bind().execute(rollouts.select()).all():
        record["plan"] |= record.pop("more_plan", {})
        op.execute(rollouts.update().where(rollouts.c.expert == expert).values(record=record))
