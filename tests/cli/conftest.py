import json
import logging
from dataclasses import dataclass

import pytest

from streams.cli import run


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def error(self):
        """The one line that a failure ends with."""
        assert "Traceback" not in self.err
        (line,) = (line for line in self.err.splitlines() if line.startswith("error: "))
        return line


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command inside the test's process, in an empty folder, which saves loading the kernels again."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.root, "handlers", [])

    def cli(*arguments, status=0):
        outcome = Outcome(run([*map(str, arguments)]), *capsys.readouterr())
        assert outcome.status == status, outcome.out + outcome.err
        return outcome

    return cli


@pytest.fixture
def films(tmp_path):
    """Three users whose Slope One prediction is known, and a catalogue with awkward titles."""
    (tmp_path / "ratings.csv").write_text(
        "john,a,5\njohn,b,3\njohn,c,2\nmark,a,3\nmark,b,4\nlucy,b,2\nlucy,c,5\n"
    )
    (tmp_path / "films.csv").write_text("id,title\na,[bold]Alien[/] :smile: \x1b[2J\nb,Brazil\nc,Amélie\n")
    return "ratings.csv", "--items", "films.csv"
