"""The base of the orchestrator's tables. Its migrations create them."""

from typing import Any, ClassVar

from sqlalchemy import JSON, Double
from sqlalchemy.orm import DeclarativeBase


class Base(DeclarativeBase):
    type_annotation_map: ClassVar = {dict[str, Any]: JSON, float: Double}
