import re
from pathlib import Path

import pytest

from streams.settings import Settings


@pytest.fixture
def served(cli, monkeypatch):
    """The settings that `serve` would run with."""
    got = []
    monkeypatch.setattr("streams.service.run_serve", got.append)
    return lambda *arguments: cli("serve", *arguments) and got.pop()


def test_options_beat_variables_which_beat_the_file(served, monkeypatch):
    Path("slopestream.toml").write_text('port = 1\ntopic = "file"\nnamespace = "file"\nkafka_tls = true\n')
    for name, value in {"PORT": "2", "TOPIC": "variable", "NAMESPACE": "", "SCALE": "[1, 5]"}.items():
        monkeypatch.setenv(f"SLOPESTREAM_{name}", value)
    settings = served("--port", 0, "--no-kafka-tls")
    assert settings.model_dump(exclude_unset=True) == {
        "port": 0,
        "topic": "variable",
        "namespace": "file",
        "kafka_tls": False,
        "scale": (1, 5),
    }


def test_nothing_counts_as_set_unless_the_user_set_it(served):
    assert served().model_fields_set == set()


def test_every_shape_of_setting_is_an_option(served):
    settings = served(
        *("--scale", -1, 1, "--weights", "count=0.5", "--memory-limit", "2GB", "--catalog-only"),
        *("--sources", '{"topic": "a"}', "--sources", '{"topic": "b", "type": "interaction"}'),
    )
    assert (settings.scale, settings.weights, settings.memory_limit) == ((-1, 1), {"count": 0.5}, 2e9)
    assert settings.catalog_only
    assert [source.topic for source in settings.sources] == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prot = 1", "in own.toml: prot"),
        ("port = ", "own.toml is not valid TOML"),
        ('redis = ["hunter2"]', "in own.toml: redis"),
        ("scale = [5, 1]", "lowest rating must be below"),
    ],
)
def test_a_wrong_file_is_named_and_its_values_are_not_shown(cli, text, message):
    Path("own.toml").write_text(text)
    error = cli("status", "--config", "own.toml", status=1).error
    assert message in error
    assert "hunter2" not in error


def test_a_wrong_variable_is_named(cli, monkeypatch):
    monkeypatch.setenv("SLOPESTREAM_PORT", "tcp://somewhere")
    assert "SLOPESTREAM_* variables: port" in cli("status", status=1).error
    monkeypatch.setenv("SLOPESTREAM_SCALE", "1,5")
    assert "as JSON" in cli("status", status=1).error


def test_brokers_are_no_url():
    with pytest.raises(ValueError, match="HOST:PORT"):
        Settings(kafka="http://localhost:9092")


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text().partition("## Settings")[2]
    listed = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", manual, re.MULTILINE)))
    assert sorted(listed) == sorted(Settings.model_fields)
