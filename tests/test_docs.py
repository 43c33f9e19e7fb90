"""The manual is true: its Python blocks run, and its API page lists every public name."""

import re
import textwrap
from pathlib import Path

import napari
import pytest

import napari_scaletemplate as st

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```python\b.*?\n(?P<code>.*?)^\1```", re.DOTALL | re.MULTILINE)


def python_blocks(page):
    """Each block, padded so that tracebacks give the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, block.start("code")) + textwrap.dedent(block["code"])
        for block in BLOCK.finditer(text)
    ]


PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if python_blocks(page)
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_python_blocks_run_in_order(page, tmp_path, monkeypatch, qapp):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(napari, "run", qapp.processEvents)
    namespace = {"__name__": "__main__"}
    try:
        for block in python_blocks(page):
            exec(compile(block, page, "exec"), namespace)
    finally:
        napari.Viewer.close_all()


def test_only_python_blocks_are_taken_and_keep_their_lines(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```sh\nls\n```\n```python\na = 1\n```\n- Then:\n  ```python\n  b = 2\n  ```\n")
    assert python_blocks(page) == ["\n" * 4 + "a = 1\n", "\n" * 8 + "b = 2\n"]


def test_the_api_page_lists_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"^::: napari_scaletemplate\.(\w+)", page, re.MULTILINE))
    assert set(st.__all__) <= listed
