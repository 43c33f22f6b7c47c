import json
import subprocess
import sys

import codec


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_help_lists_the_commands_without_torch():
    result = python("-X", "importtime", "-m", "codec", "--help")
    assert result.returncode == 0
    assert {"encode", "decode", "inspect", "info", "jscc", "share"} <= set(result.stdout.split())
    assert "click" in result.stderr.split()
    assert "torch" not in result.stderr.split()


def test_without_click_the_error_is_the_command_that_installs_it():
    program = "import sys; sys.modules['click'] = None; import codec.__main__"
    result = python("-c", program)
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    assert 'pip install ".[cli]"' in result.stderr


def test_no_arguments_show_the_help(run):
    result = run("")
    assert (result.status, "Commands:" in result.err) == (2, True)


def test_info_names_the_backends(run):
    assert json.loads(run("info --json").out)["backends"] == codec.available_backends()
    assert codec.available_backends()["cpu"] in run("info").out
