"""The commands that factorbench tells the user to run next."""

from pathlib import Path

from factorbench.commands.invocation import Invocation


def test_a_command_that_is_shown_reaches_the_same_devices_and_holds_no_secret():
    invocation = Invocation(
        vars_file=Path("my vars.yml"),
        inventories=("a.yml", "b.yml"),
        limit="pi*",
        extra_vars=("password=hunter2",),
        vault_password_file=Path("vault.txt"),
        ask_pass=True,
        ask_become_pass=True,
        check=True,
    )
    assert invocation.command("restore") == (
        "factorbench restore -i a.yml -i b.yml -l 'pi*' --vault-password-file vault.txt -k -K 'my vars.yml'"
    )
