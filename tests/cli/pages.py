"""Reads the pages of the manual."""

import re
import subprocess

from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def fenced(page):
    """The language and the text of each block of code."""
    for indent, language, text in FENCE.findall(page.read_text(encoding="utf-8")):
        yield language, re.sub(f"(?m)^{indent}", "", text)


def blocks(page, wanted):
    return [text for language, text in fenced(page) if language == wanted]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def is_whole(script):
    """bash only warns of a here-document that has not ended."""
    parsed = subprocess.run(["bash", "-n"], input=script.encode(), capture_output=True, check=False)
    return parsed.returncode == 0 and not parsed.stderr


def commands(page):
    """In their order, without comments. A loop or a here-document is one command."""
    for block in blocks(page, "sh"):
        command = ""
        for line in re.sub(r"\s*\\\n\s*", " ", block).splitlines():
            command += re.sub(r"(^|\s+)# .*", "", line) + "\n"
            if is_whole(command):
                if command.strip():
                    yield command.strip()
                command = ""
        assert not command, f"{page.name}: this does not end: {command}"


def links(page):
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))


def headings(page):
    return re.findall(r"(?m)^#+ (.*)", prose(page))


def anchors(page):
    """As GitHub spells them."""
    found = []
    for heading in headings(page):
        name = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        found.append(name)
        yield name if found.count(name) == 1 else f"{name}-{found.count(name) - 1}"
