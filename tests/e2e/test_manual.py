"""The manual pages and the completions that the build makes from the table of options."""

import re

import pytest

from bench.environment import BUILD

SHARE = BUILD / "share"
BASH = SHARE / "bash-completion" / "completions" / "mixtrace"
ZSH = SHARE / "zsh" / "site-functions"


def commands(box):
    usage = box.mixtrace("--usage").ok().stdout
    return re.findall(r"^  (\w+)  ", usage.partition("Commands:")[2].partition("\n\n")[0], re.M)


def options(box, command):
    listed = box.mixtrace(command, "--help").ok().stdout
    return set(re.findall(r"^  (?:-\w, |    )(--[\w-]+)", listed, re.M))


def bash(box, *words):
    steps = """source "$0"; COMP_WORDS=(mixtrace "$@"); COMP_CWORD=$#
               _mixtrace; printf '%s\\n' "${COMPREPLY[@]}" """
    return set(box.run("bash", "-c", steps, BASH, *words).ok().stdout.split())


def test_each_command_has_a_page_with_all_its_options(box):
    def page(name):
        shown = box.run("man", "--warnings", "-l", SHARE / "man" / "man1" / f"{name}.1").ok()
        assert shown.stderr == ""
        return shown.stdout

    overview = page("mixtrace")
    assert {"record", "dump", "script", "recv"} < set(commands(box))
    for command in commands(box):
        assert f"mixtrace-{command}(1)" in overview
        entries = re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", page(f"mixtrace-{command}"), re.M)
        assert set(entries) >= options(box, command) != set()


def test_bash_completes_every_option_of_every_command(box):
    assert bash(box, "") == set(commands(box))
    for command in commands(box):
        assert bash(box, "-d", "record", command, "--") >= options(box, command)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["report", "--dif"], {"--diff", "--diff-policy"}),
        (["record", "--dif"], set()),
        (["replay", "--format", ""], {"normal", "html"}),
        (["dump", "--format", "=", "fl"], {"flame-graph"}),
        (["record", "--match", "="], {"regex", "glob", "simple"}),
        (["report", "-d", "so"], {"some.data"}),
        (["script", "-S", "so"], {"some.data", "some.py"}),
        (["record", "-P", "f", "@", "lib", "--no-prun"], {"--no-prune"}),
        (["record", "./app", "--no-prun"], set()),
    ],
)
def test_bash_completes_values(box, words, expected):
    (box.path / "some.data").mkdir()
    (box.path / "some.py").touch()
    assert bash(box, *words) == expected


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("mixtrace repo", "mixtrace report "),
        ("uftrace -d x report --diff-p", "uftrace -d x report --diff-policy="),
        ("mixtrace dump --format=fl", "mixtrace dump --format=flame-graph "),
        ("mixtrace record -t 1ms --no-prun", "mixtrace record -t 1ms --no-prune "),
    ],
)
def test_zsh_completes(box, typed, completed):
    (box.path / "setup").write_text(
        f"fpath=({ZSH} $fpath); autoload compinit; compinit -u -D; bindkey -e\n"
        'leave() { print -rn -- "$BUFFER" >line; exit }; zle -N leave; bindkey "^X" leave\n'
        "PS1=REA''DY\n"
    )
    steps = """zmodload zsh/zpty; zpty shell zsh -f -i
               zpty -w shell 'source ./setup'; zpty -r shell seen '*READY*'
               zpty -wn shell "$0"$'\\t\\C-x'; zpty -r shell >/dev/null; true"""
    box.run("zsh", "-fc", steps, typed, env={"TERM": "xterm"}).ok()
    assert (box.path / "line").read_text() == completed


def test_the_version_lists_features_between_parentheses(box):
    words = box.mixtrace("--version").ok().stdout.split()
    assert (words[2], words[-1]) == ("(", ")")
    assert {"dwarf", "python3", "luajit", "dynamic"} <= set(words)
