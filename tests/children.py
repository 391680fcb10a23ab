"""The process that an isolated plugin runs in."""

from pathlib import Path


def children(of="self"):
    lists = Path(f"/proc/{of}/task").glob("*/children")
    return [int(pid) for path in lists for pid in path.read_text().split()]


def the_child():
    (pid,) = children()
    return pid


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
