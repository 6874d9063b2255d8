"""Kills a job from within, at a chosen step of a chosen stage. `kills.py` lays it in each process of a job.

A kill from outside would seldom meet the commit, which takes milliseconds. A step is the start of a
stage's function, or the moment before it opens, makes, moves or deletes a file.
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
    stage: str
    step: int
    # Lets it fall between steps too, such as within a write.
    delay: float
    victim: str


class Wire(NamedTuple):
    driver: int
    # Gets a file for each stage, with a byte for each step, and the file `killed`.
    folder: str
    # Each as module.function. The innermost that is running counts.
    stages: list[str]
    kill: Kill | None


def arm() -> None:
    wire = Wire(*json.loads(os.environ[VARIABLE]))
    kill = wire.kill and Kill(*wire.kill)
    counters = {
        stage: os.open(Path(wire.folder, stage), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        for stage in wire.stages
    }

    functions = {stage.partition(".")[2] for stage in wire.stages}

    def step(stage: str | None) -> None:
        if stage in counters:
            os.write(counters[stage], b".")
            if kill and (stage, os.lseek(counters[stage], 0, os.SEEK_CUR)) == kill[:2]:
                timer = threading.Timer(kill.delay, _strike, (wire, kill.victim))
                timer.start()
                if not kill.delay:
                    timer.join()

    def on_event(event: str, _details: object) -> None:
        if event in _FILE_EVENTS:
            step(_stage_of(sys._getframe(1), wire.stages))

    def on_call(frame: FrameType, _event: str, _argument: object) -> None:
        if frame.f_code.co_name in functions:
            step(_name_of(frame))

    sys.addaudithook(on_event)
    sys.settrace(on_call)


def _name_of(frame: FrameType) -> str:
    return f"{frame.f_globals.get('__name__', '').rpartition('.')[2]}.{frame.f_code.co_name}"


def _stage_of(frame: FrameType | None, stages: list[str]) -> str | None:
    # What is loaded or compiled differs from run to run, and so would the count of steps.
    while frame and not frame.f_globals.get("__name__", "").startswith(("importlib", "numba")):
        if _name_of(frame) in stages:
            return _name_of(frame)
        frame = frame.f_back
    return None


def _strike(wire: Wire, victim: str) -> None:
    driver = psutil.Process(wire.driver)
    workers = driver.children()
    victims = {"driver": [driver], "worker": workers[:1] or [driver], "group": [*workers, driver]}[victim]
    Path(wire.folder, "killed").touch()
    for process in sorted(victims, key=lambda process: process.pid == os.getpid()):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
