"""The `python` blocks of docs/experts.md, run as this module: its tests are collected from here."""

import re

from tests.fleets import ROOT

page = (ROOT / "docs/experts.md").read_text()
exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)))
