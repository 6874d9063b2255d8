"""Kills a job from within, at a chosen moment of a chosen phase. `kills.py` arms it in each of its processes.

A kill from outside would seldom meet the commit, which takes milliseconds. A phase is a function of the job.
Its moments are its start, and the instants before it opens, makes, moves or deletes a file.
"""

import contextlib
import json
import os
import sys
import threading
from pathlib import Path
from types import FrameType
from typing import NamedTuple

import psutil

VARIABLE = "C4FORGE_TRIPWIRE"
_FILE_EVENTS = {"open", "os.mkdir", "os.rename", "os.remove", "os.rmdir"}


class Kill(NamedTuple):
    phase: str
    # Counted from 1, over all the job's processes.
    moment: int
    # This lets it fall between moments too, such as within a write.
    delay: float
    # "driver", "worker" or "group".
    victim: str


class Wire(NamedTuple):
    """What each process of the job is told, through the environment."""

    driver_pid: int
    # It gets a file for each phase, with a byte for each moment, and the file `killed`.
    folder: str
    # Each is written as module.function. The innermost that is running counts.
    phases: list[str]
    kill: Kill | None


def arm() -> None:
    """Count the moments of each phase in this process, and carry out the kill when its moment comes."""
    wire = Wire(*json.loads(os.environ[VARIABLE]))
    kill = Kill(*wire.kill) if wire.kill else None
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    counters = {phase: os.open(Path(wire.folder, phase), flags) for phase in wire.phases}
    functions = {phase.partition(".")[2] for phase in wire.phases}

    def count_moment(phase: str | None) -> None:
        if phase not in counters:
            return
        # Appends are atomic, so the place after this byte is the moment's number among all processes.
        os.write(counters[phase], b".")
        moment = os.lseek(counters[phase], 0, os.SEEK_CUR)
        if kill and phase == kill.phase and moment == kill.moment:
            timer = threading.Timer(kill.delay, _kill, (wire, kill.victim))
            timer.start()
            if not kill.delay:
                timer.join()

    def on_event(event: str, _details: object) -> None:
        if event in _FILE_EVENTS:
            count_moment(_phase_of(sys._getframe(1), wire.phases))

    def on_call(frame: FrameType, _event: str, _argument: object) -> None:
        if frame.f_code.co_name in functions:
            count_moment(_name_of(frame))

    sys.addaudithook(on_event)
    sys.settrace(on_call)


def _name_of(frame: FrameType) -> str:
    module = frame.f_globals.get("__name__", "").rpartition(".")[2]
    return f"{module}.{frame.f_code.co_name}"


def _phase_of(frame: FrameType | None, phases: list[str]) -> str | None:
    # What is loaded or compiled differs from run to run, and so would the count of moments.
    while frame and not frame.f_globals.get("__name__", "").startswith(("importlib", "numba")):
        if _name_of(frame) in phases:
            return _name_of(frame)
        frame = frame.f_back
    return None


def _kill(wire: Wire, victim: str) -> None:
    driver = psutil.Process(wire.driver_pid)
    workers = driver.children()
    victims = {"driver": [driver], "worker": workers[:1] or [driver], "group": [*workers, driver]}[victim]
    Path(wire.folder, "killed").touch()
    # This process goes last, so that it can kill the others.
    for process in sorted(victims, key=lambda process: process.pid == os.getpid()):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
