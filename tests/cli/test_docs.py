from tests.examples.pages import commands, run_python


def test_the_pages_commands_run(run):
    run_python("cli.md")
    for command, shown in commands("cli.md"):
        status, out, err = run(command.removeprefix("codec "))
        assert (status != 0) == shown.startswith("codec: error: "), err
        assert (out + err).split()[0] == shown.split()[0]
