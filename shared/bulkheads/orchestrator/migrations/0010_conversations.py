"""Conversations as events, and one set of states for all writes.

Each thread that is known gets a conversation with no events. It is read at its first use.
"""

import time

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "conversations",
        sa.Column("id", sa.String, primary_key=True),
        *(sa.Column(name, sa.String, nullable=False) for name in ("user_id", "thread_id")),
        sa.Column("history_key", sa.String, nullable=False),
        sa.Column("title", sa.String),
        *(
            sa.Column(name, sa.Integer, nullable=False, server_default="0")
            for name in ("head", "since", "thread_head", "events", "turns")
        ),
        sa.Column("size", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("used_at", sa.Double, nullable=False, index=True),
        sa.Column("is_from_release", sa.Boolean, nullable=False),
        sa.Column("holder", sa.String),
        sa.Column("held_until", sa.Double, nullable=False, server_default="0"),
        sa.UniqueConstraint("user_id", "thread_id"),
    )
    op.create_table(
        "events",
        sa.Column("conversation_id", sa.String, primary_key=True),
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("parent", "since")),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("tag", sa.String),
        sa.Column("body", sa.Text, nullable=False),
    )
    tagged = sa.text("tag IS NOT NULL")
    op.create_index(
        "ix_events_tag", "events", ["tag"], sqlite_where=tagged, postgresql_where=tagged
    )
    op.create_table(
        "files",
        *(sa.Column(name, sa.String, primary_key=True) for name in ("conversation_id", "name")),
        *(sa.Column(name, sa.String, nullable=False) for name in ("digest", "mime_type")),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.execute(
        sa.text(
            """INSERT INTO conversations
            (id, user_id, thread_id, history_key, used_at, is_from_release)
            SELECT id, owner, id, id, COALESCE(used_at, :now), TRUE FROM bulkheads_threads"""
        ).bindparams(now=time.time())
    )
    # A thread that is never read is deleted once it has been unused for long. That counts from now.
    op.execute(sa.text("UPDATE bulkheads_threads SET used_at = :now").bindparams(now=time.time()))
    _keep_sealed_questions()
    op.drop_table("sent_replies")  # hashes of messages, which an event's audience replaces
    for change in (
        "notice = 'due' WHERE state = 'unknown' AND notice IS NULL",
        "notice = NULL WHERE notice = 'warned'",
        "state = 'proposed' WHERE state IN ('pending', 'changed')",
        "state = 'approved' WHERE state = 'granted'",
        # Its run has died, and no task was kept with which to send it again.
        """state = 'unknown', notice = 'due', opened_at = approved_at, due_at = 0
        WHERE state = 'sent'""",
    ):
        op.execute(f"UPDATE writes SET {change}")


def _keep_sealed_questions() -> None:
    """The hash of a sealed expert's question keeps a late answer to it from the planner.

    Nothing says which thread it was asked in. So each hash becomes the tag of an event in a
    conversation of its own, which is never listed and which expires like any other.
    """
    questions = "FROM sent_replies WHERE kind = 'question'"
    op.execute(
        f"""INSERT INTO conversations
        (id, user_id, thread_id, history_key, used_at, is_from_release)
        SELECT digest, user_id, digest, digest, at, FALSE {questions}"""
    )
    op.execute(
        f"""INSERT INTO events (conversation_id, id, parent, since, kind, tag, body)
        SELECT digest, 1, 0, 0, 'Noted', digest, '{{"text": ""}}' {questions}"""
    )
