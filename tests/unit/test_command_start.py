"""Most commands make one request, so importing is most of their time."""

import subprocess
import sys


def test_the_command_loads_neither_langchain_nor_a_database_driver():
    code = "import sys, bulkheads_tools.cli; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"langchain_core", "langgraph", "sqlalchemy", "fastapi"} & set(loaded) == set()


def test_the_command_does_not_load_the_models_of_evaluation_cases():
    code = "import sys, bulkheads_tools.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "bulkheads_tools.checks.evaluation.cases" not in loaded
