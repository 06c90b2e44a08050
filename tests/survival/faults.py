"""Inside a child that runs a command: list each change that it is about to make, and strike at one of them.

The moment before a change is the moment after the one before it, and the last point is the command's end.
"""

import ctypes
import errno
import fcntl
import os
import resource
import signal
import sqlite3
import sys
from pathlib import Path

BALLAST = "ballast"
_EVENTS = {"os.rename": "rename", "os.remove": "remove", "os.rmdir": "remove", "os.mkdir": "mkdir"}
_GIT_WRITES = {"init", "fast-import", "update-index", "update-ref", "multi-pack-index", "fetch", "merge", "push"}
_MS_REMOUNT, _CLONE_NEWNS, _CLONE_NEWUSER = 32, 0x20000, 0x10000000
_libc = ctypes.CDLL(None, use_errno=True)


def _called(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def mount_small_disk(folder):
    """Over this folder, in namespaces of this process's own, which end with it."""
    user, group = os.getuid(), os.getgid()
    _called(_libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS))
    for name, text in (("setgroups", "deny"), ("uid_map", f"0 {user} 1"), ("gid_map", f"0 {group} 1")):
        Path("/proc/self", name).write_text(text)
    _called(_libc.mount(b"tmpfs", os.fsencode(folder), b"tmpfs", 0, b"size=24m,nr_inodes=9999"))


class Striker:
    """`how` names the method that strikes, at the point numbered `at`, or at the first that starts so."""

    def __init__(self, root, log, how=None, at=None):
        self._root, self._log, self._how, self._at = root, log, how, at
        self._count, self._busy, self._is_full, self._opened = 0, False, False, None

    def install(self):
        connect = sqlite3.connect

        def traced(*arguments, **options):
            database = connect(*arguments, **options)
            database.set_trace_callback(lambda sql: sql.startswith("SELECT") or self.point("sql", sql[:18]))
            return database

        sqlite3.connect = traced
        sys.addaudithook(self._hear)

    def _hear(self, event, arguments):
        if self._busy:
            return
        if event == "open" and not isinstance(arguments[0], int) and arguments[2] & os.O_CREAT:
            # With an opener, one file is announced twice.
            if self._opened != os.fspath(arguments[0]) or arguments[1] is not None:
                self._file("write" if arguments[2] & os.O_TRUNC else "open", arguments[0], None)
            self._opened = os.fspath(arguments[0])
        elif event in _EVENTS:
            self._file(_EVENTS[event], arguments[event == "os.rename"], arguments[-1])
        elif event == "os.truncate":
            self._file("truncate", os.readlink(f"/proc/self/fd/{arguments[0]}"), None)
        elif event == "subprocess.Popen" and (step := _GIT_WRITES.intersection(arguments[1][:2])):
            self.point("git", step.pop())
        elif event == "ctypes.dlsym" and arguments[1] == "renameat2":
            self.point("rename", "exchange")

    def _file(self, kind, name, folder):
        base = os.getcwd() if folder in (None, -1) else os.readlink(f"/proc/self/fd/{folder}")
        path = Path(base, os.fsdecode(name))
        is_idle = path.exists() if kind in ("mkdir", "open") else kind == "remove" and not path.exists()
        if path.is_relative_to(self._root) and path.parent.exists() and not is_idle:
            self.point(kind, str(path.relative_to(self._root)))

    def point(self, kind, what):
        os.write(self._log, f"{kind} {what}\n".encode())
        self._count += 1
        if self._at == self._count - 1 or (isinstance(self._at, str) and f"{kind} {what}".startswith(self._at)):
            self._busy, self._at = True, None
            getattr(self, self._how)(kind)
            self._busy = False
        if self._is_full and kind in ("write", "mkdir"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), what)

    def kill(self, *_):
        os.killpg(0, signal.SIGKILL)

    def tear(self, kind):
        """The kernel ends whoever writes a file's second byte. If that is git, it dies holding its locks."""
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        signal.signal(signal.SIGCHLD, self.kill)

    def interrupt(self, kind):
        signal.raise_signal(signal.SIGINT)

    def pause(self, kind):
        signal.raise_signal(signal.SIGSTOP)

    def fill(self, kind):
        """On a tmpfs a folder takes no block, so for one to fail the inodes must run out too."""
        disk = os.statvfs(self._root)
        with (self._root / BALLAST).open("wb") as ballast:
            os.posix_fallocate(ballast.fileno(), 0, disk.f_bavail * disk.f_frsize)
        if kind in ("mkdir", "open"):
            inodes = f"nr_inodes={disk.f_files - disk.f_ffree + 1}".encode()
            _called(_libc.mount(None, os.fsencode(self._root), None, _MS_REMOUNT, inodes))

    def feign_full(self, kind):
        """Where no disk can be mounted. Git and SQLite do not notice it."""
        self._is_full = True


def wake_when_blocked(rival):
    """So that a paused rival goes on exactly when this process has to wait for it."""
    flock = fcntl.flock

    def waking(file, operation):
        try:
            flock(file, operation | fcntl.LOCK_NB)
        except BlockingIOError:
            os.kill(rival, signal.SIGCONT)
            flock(file, operation)

    fcntl.flock = waking
