"""`kgplm` is the same presets, keys and commands as `python -m`."""

import pytest

from kgplm_jax import cli, main, presets
from tests.runs import mistake


def test_it_runs_the_same_settings(monkeypatch):
    runs = []
    monkeypatch.setattr(main, "run", lambda *arguments: runs.append(arguments))
    cli.main(["teach", "--train.steps", "3", "docs", "--out", "run", "--data.text-column=a"])
    settings = {"train.steps": 3, "data.path": "docs", "data.text_column": "a"}
    assert runs == [(presets.load("teach", settings), "run")]


def test_version_and_help(capsys):
    for arguments in ["--version"], [], ["lama", "--help"]:
        cli.main(arguments)
    shown = capsys.readouterr().out
    assert (
        shown.startswith("kgplm-jax 0.") and "kgplm_pipeline" in shown and "--data.path=" in shown
    )


@pytest.mark.parametrize("command", cli._COMMANDS)
def test_it_reaches_the_other_commands(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([command, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: kgplm {command}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["taech", "docs"], "Did you mean teach?"),
        (["raed", "docs"], "Did you mean read?"),
        (["teach", "docs"], "--out DIR"),
        (["teach", "a", "b", "--out=run"], "b is a second path"),
        (["teach", "--out=run"], "Add --data.path="),
        (["teach", "docs", "--out=run", "--steps=3"], "Did you mean train.steps?"),
        (["lama", "facts", "--out=s3://a"], "--out cannot be"),
    ],
)
def test_a_mistake_is_named_as_it_was_typed(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in mistake(arguments, cli.main)
