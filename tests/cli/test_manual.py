"""The manual's commands run and print what it shows, and its links lead somewhere.

A ```console block is run. Each line that starts with `$ ` is a shell command, and the lines up to
the next one are all that it prints, on both streams. A command must exit with 0, unless it ends in
`# exits N`. In output, `…` stands for any text within a line, or alone on a line for any lines.

A page's blocks run in order in one folder, which starts with `orders`, a copy of the example
checkpoint. `<!-- golden: CASE as NAME -->` anywhere on the page adds a golden case's checkpoint.

Every other command, in a block or in backticks, must name a subcommand and flags of `--help`.
"""

import functools
import os
import re
import shlex
import shutil
import subprocess

import pytest

from tests.cli.support import BIN, EXAMPLE, ROOT, run, unpack

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")
INDENTED = re.compile(r"(?m)(?<=\n\n)(?:^    .*\n)+")
# The example has no such sink or sources. tests/drill runs these under Spark.
NEEDS_ANOTHER_QUERY = re.compile(r'--sink|--remove-source|--set \'{"orders"')


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def shell(command, folder):
    return subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=os.environ | {"PATH": f"{BIN.resolve()}:{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=60,
        check=False,
    )


def examples(text):
    """Each command of the console blocks, with the output that follows it."""
    for language, block in FENCED.findall(text):
        if language == "console":
            before, *parts = re.split(r"(?m)^\$ ((?:.*\\\n)*.*)\n", block)
            assert not before, f"output without a command: {before}"
            yield from zip(parts[::2], parts[1::2])


def shows(shown, printed):
    pattern = "".join(
        r"(?:.*\n)*" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + r"\n"
        for line in shown.splitlines()
    )
    return re.fullmatch(pattern, "".join(line.rstrip() + "\n" for line in printed.splitlines()))


@functools.cache
def subcommands():
    return set(re.findall(r"(?m)^  ([a-z][a-z-]+)  ", run("--help").stdout))


@functools.cache
def flags_of(*subcommand):
    # Only the columns of the options, since their descriptions name other flags too.
    columns = re.findall(r"(?m)^ {2,12}(-\S+(?:(?<=,) +-\S+)*)", run(*subcommand, "--help").stdout)
    return set(re.findall(r"--?[a-z][a-z-]*", " ".join(columns)))


def calls(text):
    """The words after `statekeep` of each command. In backticks, that word may be left out."""
    blocks = [block for kind, block in FENCED.findall(text) if kind in ("", "sh", "bash")]
    prose = FENCED.sub("", text)
    blocks += INDENTED.findall(prose) + [command for command, _ in examples(text)]
    for span in re.findall(r"`([^`]+)`", INDENTED.sub("", prose)):
        first, _, rest = span.replace("\n", " ").partition(" ")
        is_short = first in subcommands() and rest.startswith("-")
        blocks.append("statekeep " * is_short + f"{first} {rest}")
    for block in blocks:
        starts = r"(?m)(?:^ *|[|;&(] *|fix: +)statekeep +([a-z-].*)"
        for call in re.findall(starts, block.replace("\\\n", " ")):
            unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", "TEXT", call)
            yield re.split(r" (?:\|+|&&|>|#) |;", unquoted)[0].split()


def unknown_in(words):
    subcommand = [] if words[0].startswith("-") else words[:1]
    if not subcommands().issuperset(subcommand):
        return subcommand
    flags = re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(words))
    return [flag for flag in flags if flag not in flags_of(*subcommand)]


def anchors(page):
    """As GitHub makes them."""
    found = set()
    for heading in re.findall(r"(?m)^#+ (.*)", FENCED.sub("", page.read_text())):
        plain = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", heading).lower()
        name = stem = re.sub(r"[^\w\- ]", "", plain).replace(" ", "-")
        repeats = 0
        while name in found:
            repeats += 1
            name = f"{stem}-{repeats}"
        found.add(name)
    return found


def links(page):
    prose = re.sub(r"`[^`]*`", "", FENCED.sub("", page.read_text()))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose) if not re.match(r"\w+:", link)]


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@each([page for page in PAGES if "```console" in page.read_text()])
def test_examples_print_what_the_page_shows(page, tmp_path):
    text = page.read_text()
    folder = tmp_path / "work"
    shutil.copytree(EXAMPLE, folder / "orders", copy_function=shutil.copy)
    for case, name in re.findall(r"<!-- golden: (\S+) as (\S+) -->", text):
        (unpack(case, tmp_path) / "checkpoint").rename(folder / name)
    found = list(examples(text))
    assert found
    for command, shown in found:
        done = shell(command, folder)
        code = re.search(r"# exits (\d+)$", command)
        told = f"$ {command}\n{done.stdout}"
        assert done.returncode == (int(code[1]) if code else 0), told
        assert shows(shown, done.stdout), told


def test_the_runbooks_commands_run(tmp_path):
    blocks = INDENTED.findall(FENCED.sub("", (ROOT / "docs/runbook.md").read_text()))
    commands = [line.strip() for block in blocks for line in block.splitlines()]
    runnable = [command for command in commands if not NEEDS_ANOTHER_QUERY.search(command)]
    assert len(runnable) >= 10
    for number, command in enumerate(runnable):
        folder = tmp_path / str(number)
        shutil.copytree(EXAMPLE, folder / "orders", copy_function=shutil.copy)
        values = {"CHECKPOINT": "orders", "N": "5", "NEW": "new"}
        done = shell(shlex.join(values.get(word, word) for word in shlex.split(command)), folder)
        assert done.returncode == 0, f"$ {command}\n{done.stdout}"


@each(PAGES)
def test_commands_and_flags_exist(page):
    text = page.read_text()
    assert {" ".join(words): bad for words in calls(text) if (bad := unknown_in(words))} == {}
    others = "".join(block for kind, block in FENCED.findall(text) if kind != "console")
    assert not re.search(r"(?m)^ *\$ ", others + FENCED.sub("", text)), "this would never be run"


@each([*PAGES, ROOT / "CHANGELOG.md"])
def test_links_resolve(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(PAGES[0])}
    assert set(PAGES[1:]) - listed == set()


def test_a_wrong_page_is_noticed(tmp_path):
    assert shows("a … c\n…\nz\n", "a b c\nx\ny\nz\n")
    assert not shows("a … c\n", "a b\nc\n")
    assert not shows("a\n", "a\nb\n")
    text = (
        "# A\n\n    statekeep read X [--limit N] \\\n      --apply\n\n`statekeep mend`, `gc --al`\n"
    )
    assert [unknown_in(words) for words in calls(text)] == [["--apply"], ["mend"], ["--al"]]
    page = tmp_path / "page.md"
    page.write_text("# A `b`, c\n\n[1](#a-b-c) [2](#d) [3](gone.md) [4](https://example.com)\n")
    assert [link for link in links(page) if not resolves(page, link)] == ["#d", "gone.md"]
