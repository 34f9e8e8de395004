"""Runs the examples of the README and the docs whose fence is marked: `python run` or `sh run`.

The examples of a page run in order, in one empty folder. A shell example is `driftrec` commands.
"""

import re
import shlex
from pathlib import Path

import pytest

from driftrec.cli import app, main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(python|sh) run\n(.*?)^```", re.DOTALL | re.MULTILINE)


def examples(page):
    return EXAMPLE.findall(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        lines = code.replace("\\\n", " ").splitlines()
        for words in filter(None, (shlex.split(line, comments=True) for line in lines)):
            assert words[0] == "driftrec"
            with pytest.raises(SystemExit) as ending:
                main(words[1:])
            assert ending.value.code == 0, shlex.join(words)


def test_every_command_is_documented():
    page = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    for command in app.registered_commands:
        assert f"\n## {command.callback.__name__}\n" in page
