#!/usr/bin/python3
"""A host's `systemctl`. It starts and stops services as their units say, but has no sandbox and restarts nothing."""

import contextlib
import os
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path


class Service:
    def __init__(self, name):
        self.name = name.removesuffix(".service")
        text = Path(f"/lib/systemd/system/{self.name}.service").read_text()
        self.lines = [line.partition("=") for line in text.replace("%p", self.name).splitlines()]
        self.pid_file = Path(f"/run/units/{self.name}")

    def all(self, wanted):
        return [value for key, _, value in self.lines if key == wanted]

    def get(self, key, default=None):
        return [default, *self.all(key)][-1]

    def environment(self):
        lines = self.all("Environment")
        for file in self.all("EnvironmentFile"):
            lines += Path(file.removeprefix("-")).read_text().splitlines()
        own = dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))
        return {"PATH": "/usr/sbin:/usr/bin", "TMPDIR": os.environ["TMPDIR"], **own}

    def start(self, block):
        if self.pid_file.exists():
            return
        user, environment = self.get("User"), self.environment()
        for key, parent in (("StateDirectory", "/var/lib"), ("LogsDirectory", "/var/log")):
            for folder in self.all(key):
                os.makedirs(f"{parent}/{folder}", int(self.get(f"{key}Mode"), 8), exist_ok=True)
                shutil.chown(f"{parent}/{folder}", user, user)
        news = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        awaited = block and self.get("Type") == "notify"
        if awaited:
            environment["NOTIFY_SOCKET"] = path = f"/run/units/{os.getpid()}-{self.name}.notify"
            news.bind(path)
            shutil.chown(path, user)
        words = shlex.split(self.get("ExecStart"))
        command = [
            part for word in words for part in (environment[word[1:]].split() if word[0] == "$" else [word])
        ]
        with open(f"/var/log/{self.name}.unit.log", "a") as journal:
            process = subprocess.Popen(
                command,
                env=environment,
                cwd=self.get("WorkingDirectory", "/"),
                user=user,
                group=user,
                extra_groups=[],
                start_new_session=True,
                stdin=subprocess.DEVNULL,
                stdout=journal,
                stderr=journal,
            )
        if awaited:
            heard, _, _ = select.select([news, os.pidfd_open(process.pid)], [], [])
            if news not in heard or b"READY=1" not in news.recv(4096):
                sys.exit(f"{self.name} failed to start")
        self.pid_file.write_text(str(process.pid))

    def stop(self):
        if not self.pid_file.exists():
            return
        # A service that has died by itself fails here, as it should.
        main = int(self.pid_file.read_text())
        exited = os.pidfd_open(main)
        os.kill(main, signal.SIGTERM)
        select.select([exited], [], [])
        self.pid_file.unlink()
        if self.get("KillMode") != "process":
            for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
                with contextlib.suppress(ProcessLookupError):
                    if os.getsid(pid) == main:
                        os.kill(pid, signal.SIGKILL)


def main():
    verb, *names = (word for word in sys.argv[1:] if not word.startswith("-"))
    if verb not in ("daemon-reload", "enable", "start", "stop", "restart", "try-restart"):
        sys.exit(f"this stand-in has no `{verb}`")
    for service in map(Service, names):
        if verb == "try-restart" and not service.pid_file.exists():
            continue
        if verb in ("stop", "restart", "try-restart"):
            service.stop()
        if verb.endswith("start") or "--now" in sys.argv:
            service.start(block="--no-block" not in sys.argv)


main()
