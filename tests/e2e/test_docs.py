"""The manual: its links lead somewhere, and the tutorial's commands find what it shows."""

import re
import shlex

from bench.environment import BUILD, SOURCE

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in links(page):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert {SOURCE / path for path, _ in links(PAGES[0])} >= set(PAGES[1:])


def test_the_tutorial_finds_the_functions_that_it_shows(box):
    (box.path / "build").symlink_to(BUILD)
    tutorial = (SOURCE / "docs" / "tutorial.md").read_text()
    steps = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", tutorial, re.M)
    assert len(steps) == tutorial.count("\n$ ") > 0
    for command, shown in steps:
        words = [
            BUILD / "bin" / word if word == "mixtrace" else word for word in shlex.split(command)
        ]
        printed = box.run(*words).ok().stdout
        names = re.findall(r"pic::[\w:]+|MPI_\w+|[a-z]+[._][a-z]+|spectrum|checksum \w+", shown)
        assert [name for name in names if name not in printed] == [], command
