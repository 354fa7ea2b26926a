from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from orders.tables import Base


def differences(session):
    # The kit and the store keep their own tables in the same database.
    def ours(name, kind, _):
        return kind != "table" or name in Base.metadata.tables

    context = MigrationContext.configure(session.connection(), opts={"include_name": ours})
    return compare_metadata(context, Base.metadata)


async def test_the_migrations_build_the_tables_that_the_code_declares(empty):
    async with empty.database.read() as db:
        assert await db.run_sync(differences) == []
