"""The articles, and their embeddings."""

from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    pass


class Article(Base):
    __tablename__ = "articles"

    source: Mapped[str] = mapped_column(primary_key=True)
    """The name by which it is cited."""
    path: Mapped[str]
    """Where it was imported from, so that a folder's re-import touches only its own."""
    text: Mapped[str]
    """Markdown, whatever the file was."""


class Edition(Base):
    """One row, changed by every import that changes an article. Each replica watches it."""

    __tablename__ = "edition"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    token: Mapped[str]


class Vector(Base):
    """Keyed by model and text, so an edit or a change of model embeds just what is new."""

    __tablename__ = "vectors"

    model: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    floats: Mapped[bytes]
