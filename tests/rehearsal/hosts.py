"""Hosts made of namespaces. Each sees this machine's /etc, /usr and /var, and keeps its changes to itself."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
# In memory, and gone with the last process that sees it.
WORK = Path("/run/rehearsal")
STATE_SHARE = WORK / "state"
NAMES = ["host1", "host2", "host3", "host4", "host5", "laptop"]
INSIDE = "GALE_REHEARSAL_IN_NAMESPACE"
NAMESPACES = ["unshare", "--net", "--uts", "--mount", "--pid", "--mount-proc", "--fork", "--kill-child"]
COMMAND_PATIENCE_SECS = 120

BOOT = """
for folder in etc usr var; do
  mount -t overlay -o "lowerdir=/$folder,upperdir=$1/$folder,workdir=$1/work/$folder" overlay /$folder
done
mount --bind "$2" /var/lib/gale-state
mount -t tmpfs units /run/units
hostname "$3"
echo booted
exec tini -- sleep infinity
"""


def isolate():
    """Runs this program again where it cannot reach the machine's network, and ends it all when this process does."""
    if INSIDE not in os.environ:
        again = ["setpriv", "--pdeathsig", "KILL", *NAMESPACES, sys.executable, "-B", *sys.argv]
        sys.exit(subprocess.call(again, env={INSIDE: "1", "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}))
    os.umask(0o022)
    shell("mount -t tmpfs -o mode=755 rehearsal /run; ip link add switch up type bridge")
    shell(f"mkdir -p /run/units /run/systemd/system; install -d -m 1777 {WORK}/tmp {STATE_SHARE}")
    os.environ.update(TMPDIR=f"{WORK}/tmp", LANG="C.UTF-8", PYTHONDONTWRITEBYTECODE="1")


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True)


def address(name):
    return f"10.0.0.{NAMES.index(name) + 1}"


class Host:
    def __init__(self, name):
        self.name = name
        self.disk = WORK / "disks" / name
        self.home = WORK / "homes" / name
        self.format()

    def format(self):
        """Gives it a new disk, on which nothing of Gale's is installed."""
        for folder in (self.disk, self.home):
            shutil.rmtree(folder, ignore_errors=True)
        for folder in (
            "work/etc",
            "work/usr",
            "work/var",
            "etc",
            "usr/bin",
            "usr/sbin",
            "var/lib/gale-state",
        ):
            (self.disk / folder).mkdir(parents=True)
        self.home.mkdir(mode=0o700, parents=True)
        hosts = ["127.0.0.1 localhost", *(f"{address(name)} {name}" for name in NAMES), ""]
        (self.disk / "etc/hosts").write_text("\n".join(hosts))
        shutil.copy(HERE / "systemctl.py", self.disk / "usr/bin/systemctl")
        shutil.copy(HERE / "scp.sh", self.disk / "usr/bin/scp")
        # In a container, the first forbids packages to restart services. The second takes seconds at each install.
        for program in ("usr/sbin/policy-rc.d", "usr/bin/mandb"):
            (self.disk / program).symlink_to("/usr/bin/true")

    def boot(self):
        command = [*NAMESPACES, "sh", "-ec", BOOT, "boot", self.disk, STATE_SHARE, self.name]
        self.machine = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self.machine.stdout.readline() == "booted\n", f"{self.name} did not boot"
        card = f"eth0 address 02:00:00:00:00:0{NAMES.index(self.name)} netns {self.machine.pid}"
        shell(f"ip link add {self.name} up master switch type veth peer name {card}")
        self.run(f"ip link set lo up; ip address add {address(self.name)}/24 dev eth0; ip link set eth0 up")

    def cut_power(self):
        # The cable goes first, so that no peer is told that a connection has closed.
        shell(f"ip link delete {self.name}")
        self.machine.kill()
        # The pipe closes as the host's first process exits.
        self.machine.communicate()

    def attempt(self, script):
        """Runs a script as root in root's home, and returns how it went."""
        enter = ["nsenter", f"--target={self.machine.pid}", "--net", "--uts", "--mount"]
        enter.append(f"--pid=/proc/{self.machine.pid}/ns/pid_for_children")
        return subprocess.run(
            [*enter, "bash", "-euo", "pipefail", "-c", f"cd\n{script}"],
            env={**os.environ, "HOME": str(self.home)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=COMMAND_PATIENCE_SECS,
            check=False,
        )

    def run(self, script):
        """The same for a script that must succeed. Returns what it printed."""
        done = self.attempt(script)
        assert done.returncode == 0, f"on {self.name}:\n{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def logs(self):
        for log in sorted(self.disk.glob("var/log/**/[!.]*.log")):
            tail = log.read_text(errors="replace").splitlines()[-12:]
            yield "\n".join([f"---- {self.name}:/{log.relative_to(self.disk)}", *tail])
