"""The manual's commands mean the same in a POSIX shell, cmd.exe and PowerShell."""

import re

import pytest

from support import ROOT

# What the shells read differently, outside double quotes.
UNPORTABLE = {
    "a single quote": r"'",
    "a continued line": r"[\\^`]$",
    "a comment": r"(^|\s)#",
    "a bare comma, brace or bracket": r"[,{}()]",
    "a chain of commands": r"[;&]",
    "a leading @": r"(^|\s)@",
    "a variable that is set": r"^(export |\w+=)",
}


def faults_of(command):
    unquoted = re.sub(r'"[^"]*"', "quoted", command)
    faults = [name for name, pattern in UNPORTABLE.items() if re.search(pattern, unquoted)]
    if re.search(r"\$\w|%\w+%", command):
        faults.append("a variable")
    return faults


def commands_of(page):
    """List the lines of a page's shell blocks, and the commands and options within its text."""
    lines = "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines()
    return lines + re.findall(r"`((?:gazeload |pip |python |--)[^`\n]*)`", page)


@pytest.mark.parametrize("words", ["--skip-task 'a*'", "a \\", "a  # why", "--order a,b", '--token "$KEY"'])
def test_an_unportable_command_is_found(words):
    (command,) = commands_of(f"```sh\ngazeload {words}\n```")
    assert len(faults_of(command)) == 1


def test_every_command_of_the_manual_is_portable():
    pages = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md")]
    commands = [command for page in pages for command in commands_of(page.read_text(encoding="utf-8"))]
    assert len(commands) > 100
    assert {command: faults_of(command) for command in commands if faults_of(command)} == {}
