from importlib.metadata import version


def test_it_tells_its_version(command):
    assert command("--version").stdout == f"yieldcast {version('yieldcast')}\n"


def test_help_describes_each_command_in_full(command):
    listed = command("-h").stdout.partition("Commands:")[2]
    assert "prescription" in listed
    assert "..." not in listed
