"""The manual's commands. Each section is unpacked whole, so a block that is added there must be given a place here."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def blocks(page, heading):
    sections = re.split(r"^#+ (.*)\n", (ROOT / page).read_text(), flags=re.MULTILINE)
    section = sections[sections.index(heading) + 1]
    return [textwrap.dedent(block) for block in re.findall(r"```sh\n(.*?) *```", section, re.DOTALL)]


[MAKE_CREDENTIALS] = blocks("docs/deploy.md", "1. Make the settings and credentials")
HAND_OUT, INSTALL = blocks("docs/deploy.md", "2. Install the package")
[START_ETCD] = blocks("docs/deploy.md", "3. Start etcd")
START_NIMBUS, START_SUPERVISOR = blocks("docs/deploy.md", "4. Start the daemons")
SET_UP_COMMANDS, SUBMIT_RUST, SUBMIT_YAML = blocks("docs/deploy.md", "5. Use it")

_PIP, GENERATE_CLIENT, SUBMIT_PYTHON, KILL_PYTHON = blocks(
    "examples/python-client/README.md", "A client in Python"
)

UPGRADE, AWAIT_NIMBUS, AWAIT_SUPERVISOR = blocks("docs/operations.md", "Upgrading")
BACK_UP, SAVE_STATE = blocks("docs/operations.md", "Backup")
STOP_GALE, STOP_ETCD, RESTORE_ETCD, RESTORE_PACKAGES, RESTORE_STATE = blocks("docs/operations.md", "Restore")
