"""Links in the manual, and the source's references to it, lead somewhere."""

import re

from ..support.harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCE_FOLDERS = [".ci", "crates", "deploy", "examples", "jvm", "services", "tests", "xtask"]
SOURCE_SUFFIXES = {"", ".java", ".js", ".md", ".py", ".rs", ".service", ".sh", ".toml", ".xml", ".yaml"}


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return [link for link in re.findall(r"\]\((\S+?)\)", prose(page)) if "://" not in link]


def resolves(file, link, folder):
    path, _, anchor = link.partition("#")
    target = folder / path if path else file
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_and_anchor_resolves():
    found = [(page, link) for page in PAGES for link in links(page)]
    assert found
    assert [f"{page}: {link}" for page, link in found if not resolves(page, link, page.parent)] == []


def test_the_index_links_to_every_page():
    index = ROOT / "docs/README.md"
    linked = {(index.parent / link.partition("#")[0]).resolve() for link in links(index)}
    assert [page for page in index.parent.rglob("*.md") if page != index and page.resolve() not in linked] == []


def test_every_page_that_the_source_names_exists():
    files = [*ROOT.iterdir(), *(file for folder in SOURCE_FOLDERS for file in (ROOT / folder).rglob("*"))]
    sources = [file for file in files if file.suffix in SOURCE_SUFFIXES and file.is_file()]
    found = [
        (file, link)
        for file in sources
        for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text(errors="replace"))
    ]
    assert found
    assert [f"{file}: {link}" for file, link in found if not resolves(file, link, ROOT)] == []
