"""Finding a column that the code declares and the database lacks."""

import sys
from collections.abc import Iterable
from pathlib import Path

from sqlalchemy import Connection, MetaData, Table, inspect, select, table, text


def declared_beside(migrations: Path) -> set[MetaData]:
    """The tables that the loaded modules of the package with these migrations define or import."""
    package = migrations.absolute().parent
    while (package.parent / "__init__.py").exists():
        package = package.parent
    found, prefix = set(), f"{package}/"
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        if not str(names.get("__file__")).startswith(prefix):
            continue
        for value in list(names.values()):
            # By `type`, since `isinstance` would wake a lazy proxy.
            if issubclass(type(value), (Table, type)):
                value = getattr(value, "metadata", None)
            if issubclass(type(value), MetaData):
                found.add(value)
    return found


def missing_columns(connection: Connection, declared: Iterable[MetaData]) -> list[str]:
    """Each as `table.column`.

    Code may also describe another system's database. So a table that is not here is left out, and
    so is one that fits any of the declarations of its name.
    """
    tables = [each for metadata in declared for each in metadata.tables.values() if not each.schema]
    missing = []
    for name in sorted({each.name for each in tables} & {*inspect(connection).get_table_names()}):
        with connection.execute(select(text("*")).select_from(table(name)).limit(0)) as no_rows:
            present = set(map(str.lower, no_rows.keys()))
        lacking = (
            [f"{name}.{each.name}" for each in one.columns if each.name.lower() not in present]
            for one in tables
            if one.name == name
        )
        missing.extend(min(lacking, key=lambda columns: len(columns)))
    return missing
