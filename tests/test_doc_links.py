"""Every link in the docs, and every page that the source names, leads to something that exists."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SOURCE_FOLDERS = ("rbm_core", "sweeps", "tune_configs", "benchmarks", "tests", "docker", ".ci")
FIXTURES = ROOT / "tests" / "fixtures"  # written by a release, and never edited

CODE_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
RELATIVE_LINK = re.compile(r"\]\((?![a-z]+:)([^)\s]+)\)")
NAMED_PAGE = re.compile(r"(?<![\w/.-])docs/[\w/-]+\.md(?:#[\w-]+)?")


def prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    """The anchors that GitHub gives a page's headings. A repeated one gets -1, -2 and so on."""
    slugs = Counter(
        re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        for heading in HEADING.findall(prose(page))
    )
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def leads_somewhere(link, folder, page=None):
    path, _, anchor = unquote(link).partition("#")
    target = folder / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def broken_links(page):
    links = RELATIVE_LINK.findall(prose(page))
    return [link for link in links if not leads_somewhere(link, page.parent, page)]


def source_files():
    yield from (ROOT / "Makefile", ROOT / "pyproject.toml")
    for folder in SOURCE_FOLDERS:
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts and FIXTURES not in path.parents:
                yield path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_to_a_file_and_a_heading(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# With λ > 0\n```sh\n# a comment\n```\n"
        "[a](#with-λ--0) [b](page.md) [c](https://example.org) [d](gone.md) [e](#a-comment)",
        "utf-8",
    )
    assert broken_links(page) == ["gone.md", "#a-comment"]


def test_each_page_that_is_named_by_its_path_exists():
    named = [
        (str(path.relative_to(ROOT)), name)
        for path in (*PAGES, *source_files())
        for name in NAMED_PAGE.findall(path.read_text("utf-8", errors="replace"))
    ]
    assert any(path.endswith(".py") for path, _ in named)
    assert [(path, name) for path, name in named if not leads_somewhere(name, ROOT)] == []


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    linked = {ROOT / link.partition("#")[0] for link in RELATIVE_LINK.findall(prose(readme))}
    assert [page for page in others if page not in linked] == []
