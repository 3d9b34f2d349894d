"""Runs the tutorial's blocks in order, and compares what each prints with the text beneath it."""

import re
from pathlib import Path

TUTORIAL = Path(__file__).resolve().parents[2] / "docs" / "tutorial.md"
STEP = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```\n)?", re.DOTALL)


def test_the_tutorial_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    page = TUTORIAL.read_text()
    steps = STEP.findall(page)
    assert sum(bool(shown) for _, shown in steps) == page.count("```text") > 0

    monkeypatch.chdir(tmp_path)
    names = {}
    for code, shown in steps:
        exec(code, names)
        assert capsys.readouterr().out == shown, code
