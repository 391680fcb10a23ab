"""The process that an isolated plugin runs in."""

from pathlib import Path


def children(of="self"):
    lists = Path(f"/proc/{of}/task").glob("*/children")
    return [int(pid) for path in lists for pid in path.read_text().split()]


def the_child():
    (pid,) = children()
    return pid


def _state(folder):
    return (folder / "stat").read_text().rpartition(")")[2].split()[0]


def is_running(pid):
    try:
        return _state(Path(f"/proc/{pid}")) != "Z"
    except OSError:
        return False


def is_stopped(pid):
    """Threads go on for a while after SIGSTOP was sent."""
    return all(_state(thread) == "T" for thread in Path(f"/proc/{pid}/task").iterdir())
