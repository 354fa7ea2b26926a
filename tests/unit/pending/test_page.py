"""The `python` blocks of docs/pending.md, run as this module: its tests are collected from here."""

import re

from tests.fleets import ROOT

page = (ROOT / "docs/pending.md").read_text()
exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)))
