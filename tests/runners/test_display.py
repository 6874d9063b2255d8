"""The progress bar, on a terminal and in a log."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
import tqdm.std

from c4forge.pipelines.progress import Advance
from c4forge.pipelines.runners.display import Display


@pytest.fixture
def clock(monkeypatch):
    """The time that tqdm sees."""
    clock = SimpleNamespace(seconds=1000.0)
    monkeypatch.setattr(tqdm.std, "time", lambda: clock.seconds)
    return clock


def start_copying(total_bytes):
    display = Display(is_visible=True)
    display.start_copying(total_bytes)
    return display


def test_a_log_gets_one_line_every_half_minute(clock, capsys):
    display = start_copying(100)
    for _ in range(7):
        clock.seconds += 10
        display.advance(Advance(read=10, inflated=10))
    display.close()

    log = capsys.readouterr().err
    first, second = log.splitlines()
    assert first.startswith("Copying        30% |###")
    assert "01:10 left" in first
    assert "MB/s" in first
    assert "60%" in second
    assert "\r" not in log


def test_the_time_left_does_not_count_what_an_earlier_run_read(clock, capsys):
    display = start_copying(100)
    display.advance(Advance(skipped=80))
    clock.seconds += 40
    display.advance(Advance(read=10, inflated=10))
    display.close()

    line = capsys.readouterr().err
    assert "90%" in line
    assert "00:40 left" in line


def test_a_terminal_gets_a_bar_that_is_cleared_at_the_end(clock, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    display = start_copying(100)
    clock.seconds += 1
    display.advance(Advance(read=50, inflated=50))
    display.close()

    *drawn, last = capsys.readouterr().err.strip("\r").split("\r")
    assert "50%" in drawn[-1]
    assert last.isspace()


def test_a_message_is_printed_once(capsys):
    display = start_copying(100)
    display.tell("Waiting.")
    display.tell("Waiting.")
    display.close()
    assert capsys.readouterr().err == "Waiting.\n"


def test_a_hidden_display_prints_nothing(clock, capsys):
    display = Display(is_visible=False)
    display.start_copying(100)
    clock.seconds += 60
    display.advance(Advance(read=50))
    display.tell("Waiting.")
    display.close()
    assert capsys.readouterr().err == ""


def test_the_bar_starts_no_process():
    script = (
        "import psutil\n"
        "from c4forge.pipelines.runners.display import Display\n"
        "Display(is_visible=True).start_copying(1)\n"
        "assert not psutil.Process().children()\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
