import ast

from tests.support.processes import ROOT

SERVICES_ONLY = {"streams", "redis", "faust", "aiokafka", "confluent_kafka", "fastapi", "httpx", "socket"}


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_the_model_imports_nothing_from_the_services():
    imports = {(path, name) for path in ROOT.glob("recsys_core/**/*.py") for name in imported_packages(path)}
    assert "numpy" in {name for _, name in imports}
    assert [(path, name) for path, name in imports if name in SERVICES_ONLY] == []
