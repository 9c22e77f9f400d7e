import ast

import pytest
from support import ROOT

from harness.process.windows import commands


def test_a_backslash_is_part_of_a_path():
    assert commands.split(r"""C:\tools\app.exe "a b\c" 'd e' #1""") == [r"C:\tools\app.exe", r"a b\c", "d e", "#1"]


def test_words_for_a_cmd_shim_stay_text_or_are_refused():
    line = commands.command_line(r"C:\a b\npm.CMD", ["start", "x & calc", "end\\ \\"], "cmd.exe")
    assert line == r'"cmd.exe" /d /v:off /s /c ""C:\a b\npm.CMD" start "x & calc" "end\ \\""'
    for word in ("%PATH%", 'a" & calc', "a\nb"):
        with pytest.raises(ValueError, match="would interpret"):
            commands.command_line("npm.cmd", [word], "cmd.exe")
    assert commands.command_line("app.exe", ['a"b', "%x%"], "cmd.exe") == r"app.exe a\"b %x%"


def test_a_script_is_checked_after_each_whole_command():
    lines = commands.batch_file('echo :-(x\nif exist a (\n  echo ")"\n)\necho a ^\n b').split("\r\n")[2:-1]
    assert [line.startswith("if %errorlevel%") for line in lines] == [0, 1, 0, 0, 0, 1, 0, 0, 1]


def test_the_job_supervisor_takes_each_request_as_the_supervisor_process_does():
    """It cannot be imported here, and a change to a request would break it unseen."""

    def requests(file):
        source = (ROOT / "harness/process" / file).read_text()
        first = source[: source.index("# The methods below answer")].count("\n")
        functions = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
        public = [each for each in functions if each.lineno > first and not each.name.startswith("_")]
        return {each.name: [argument.arg for argument in each.args.args] for each in public}

    windows, posix = requests("windows/supervisor.py"), requests("supervisor/server.py")
    assert windows == {name: posix[name] for name in windows}
    assert posix.keys() - windows.keys() == {"confine", "record", "release", "resize", "main"}
