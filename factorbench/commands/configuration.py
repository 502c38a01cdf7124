"""Ansible's configuration for our playbooks: the user's ways to reach hosts and secrets, and defaults for the rest."""

import configparser
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ansible.config.manager import ConfigManager, find_ini_config_file
from ansible.errors import AnsibleError

from factorbench.commands import shipped
from factorbench.errors import FactorbenchError

# By the names that `ansible-config list` gives. The options of plugins, such as ssh_args, are all kept.
_KEPT = re.compile(
    r".*(VAULT|PASSWORD_FILE|ASK_PASS|INVENTORY_|SSH_AGENT|COLOR|INTERPRETER_PYTHON|HOST_KEY_CHECKING|PERSISTENT_).*"
    r"|DEFAULT_(HOST_LIST|REMOTE_USER|REMOTE_PORT|PRIVATE_KEY_FILE|TIMEOUT|TRANSPORT|LOCAL_TMP|LOG_PATH)"
    r"|DEFAULT_(BECOME_(METHOD|EXE|FLAGS)|(ROLES|MODULE|MODULE_UTILS)_PATH)"
    r"|(DEFAULT_)?(BECOME|CONNECTION|FILTER|LOOKUP|TEST|VARS)_PLUGIN_PATH"
    r"|ANSIBLE_HOME|COLLECTIONS_PATHS|VARIABLE_PLUGINS_ENABLED"
)
# Ansible starts no more workers than there are hosts. These claim and release the devices, and run the user's tasks.
_FORKS = 1000


@contextmanager
def environment() -> Iterator[dict[str, str]]:
    """This process's environment, with a filtered copy of the user's ansible.cfg in place of the original."""
    variables = dict(os.environ)
    settings = configparser.RawConfigParser(inline_comment_prefixes=(";",))
    users = _users()
    settings.read(find_ini_config_file() or (), encoding="utf-8")
    for name, definition in users.get_configuration_definitions().items():
        places = [(p["section"], p["key"]) for p in definition.get("ini") or ()]
        places = [place for place in places if settings.has_option(*place)]
        if not _KEPT.fullmatch(name):
            for place in places:
                settings.remove_option(*place)
            for variable in definition.get("env") or ():
                variables.pop(variable["name"], None)
        elif places and "path" in definition.get("type", ""):
            # A relative path starts at the file that gives it.
            paths = users.get_config_value(name)
            separator = "," if definition["type"] == "pathlist" else os.pathsep
            settings.set(*places[-1], separator.join(paths) if isinstance(paths, list) else paths)
    collections = [str(shipped.COLLECTIONS), *users.get_config_value("COLLECTIONS_PATHS")]
    with TemporaryDirectory(prefix="factorbench-") as folder:
        copy = Path(folder, "ansible.cfg")
        with copy.open("w", encoding="utf-8") as stream:
            settings.write(stream)
        yield variables | {
            "ANSIBLE_CONFIG": str(copy),
            "ANSIBLE_COLLECTIONS_PATH": os.pathsep.join(collections),
            "ANSIBLE_FORKS": str(_FORKS),
            "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",
        }


def names_inventory() -> bool:
    """Whether the user's configuration leads to an inventory, so that -i can be left out."""
    return any(Path(source).exists() for source in _users().get_config_value("DEFAULT_HOST_LIST"))


def _users() -> ConfigManager:
    try:
        return ConfigManager()
    except AnsibleError as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise FactorbenchError(f"{find_ini_config_file()}: {cause}. Mend or remove it.") from None
