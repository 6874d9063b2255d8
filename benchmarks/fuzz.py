"""Fuzzes the readers, the recipe parser and the kernels, with Numba's bounds checks on.

Hypothesis goes first. Then atheris, where it is installed, follows the coverage of the Python code.
A fault is printed with its input, which `--replay` runs again.
"""

import argparse
import collections
import dataclasses
import faulthandler
import importlib.util
import inspect
import logging
import os
import random
import shutil
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path
from typing import NamedTuple, NoReturn

import hypothesis
from hypothesis import strategies

# CPU seconds for one input, which may have to compile kernels.
HANG_SECONDS = 180
INPUT_BYTES = 400
ENGINES = ("Hypothesis", "atheris")


@dataclasses.dataclass
class Score:
    inputs: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    seconds: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    refused: int = 0
    faults: set[str] = dataclasses.field(default_factory=set)


class Running(NamedTuple):
    """The input that a target is working on."""

    target: str
    data: bytes
    started: float


class Campaign:
    """Feeds inputs to the targets, keeps their scores, and ends the process if one of them hangs."""

    def __init__(self, targets: list[str]) -> None:
        self.scores = {target: Score() for target in targets}
        self.folder = Path(tempfile.mkdtemp(prefix="c4forge-fuzz-"))
        self.running = Running("", b"", time.process_time())
        threading.Thread(target=self._watch, daemon=True).start()

    def feed(self, engine: str, target: str, data: bytes) -> None:
        from fuzz_targets import feed

        score = self.scores[target]
        self.running = Running(target, data, time.process_time())
        try:
            if not feed(target, data, self.folder):
                score.refused += 1
        except Exception as error:
            fault = describe_fault(error)
            if fault not in score.faults:
                score.faults.add(fault)
                print(f"{fault}: {error!s:.200}\n  --replay {target} {data.hex()}", flush=True)
        score.inputs[engine] += 1
        # An input that compiles must not use up its target's time.
        score.seconds[engine] += min(time.process_time() - self.running.started, 0.25)

    def _watch(self) -> None:
        """Wait in a thread for a hang. A kernel takes no signal, but it lets other threads run."""
        while time.process_time() - self.running.started < HANG_SECONDS:
            time.sleep(1)
        print(f"No end after {HANG_SECONDS} s:\n  --replay {self.running.target} {self.running.data.hex()}")
        self.scores[self.running.target].faults.add("hang")
        self.end()

    def end(self) -> NoReturn:
        print("| Target | Inputs from Hypothesis | From atheris | Refused | Faults |\n|---|--:|--:|--:|--:|")
        for target, score in self.scores.items():
            inputs = " | ".join(f"{score.inputs[engine]:,}" for engine in ENGINES)
            print(f"| {target} | {inputs} | {score.refused:,} | {len(score.faults)} |", flush=True)
        shutil.rmtree(self.folder)
        # Neither libFuzzer nor a kernel that hangs would return.
        os._exit(any(score.faults for score in self.scores.values()))


def describe_fault(error: Exception) -> str:
    """Return the error's type, and the last line of the pipeline's own code that it came through."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "pipelines" in frame.filename] or frames
    return f"{type(error).__name__} at {ours[-1].filename}:{ours[-1].lineno}"


def run_hypothesis(campaign: Campaign, target: str, seconds: float, rng: random.Random) -> None:
    @hypothesis.settings(database=None, deadline=None, suppress_health_check=list(hypothesis.HealthCheck))
    @hypothesis.given(strategies.binary(min_size=INPUT_BYTES // 4, max_size=INPUT_BYTES))
    def attempt(data: bytes) -> None:
        if campaign.scores[target].seconds["Hypothesis"] < seconds:
            campaign.feed("Hypothesis", target, data)

    while campaign.scores[target].seconds["Hypothesis"] < seconds:
        hypothesis.seed(rng.random())(attempt)()


def run_atheris(campaign: Campaign, seconds: float, rng: random.Random) -> None:
    import atheris

    for name, module in list(sys.modules.items()):
        # Numba could not compile the bytecode that atheris makes.
        if name.startswith("c4forge.") and not {"kernel", "helper", "inlined"} & vars(module).keys():
            classes = [vars(kind) for kind in vars(module).values() if inspect.isclass(kind)]
            for function in (value for space in (vars(module), *classes) for value in space.values()):
                if inspect.isfunction(function) and function.__code__.co_filename == module.__file__:
                    atheris.instrument_func(function)
    targets = list(campaign.scores)
    corpus = campaign.folder / "corpus"
    corpus.mkdir()
    for number in range(20 * len(targets)):
        (corpus / str(number)).write_bytes(bytes([number % len(targets)]) + rng.randbytes(INPUT_BYTES))

    def attempt(data: bytes) -> None:
        """Feed the target that the first byte chooses, or the next one that still has time left."""
        first = int.from_bytes(data[:1]) % len(targets)
        for target in targets[first:] + targets[:first]:
            if campaign.scores[target].seconds["atheris"] < seconds:
                return campaign.feed("atheris", target, data[1:])
        return campaign.end()

    options = [
        "-verbosity=0",
        "-len_control=0",
        f"-max_len={INPUT_BYTES}",
        f"-seed={rng.randrange(1, 2**31)}",
    ]
    atheris.Setup([sys.argv[0], str(corpus), f"-artifact_prefix={campaign.folder}/", *options], attempt)
    atheris.Fuzz()


def main() -> None:
    # Numba reads this when it is first imported.
    os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
    from fuzz_targets import TARGETS, feed

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of CPU time in all, compiling aside")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--replay", nargs=2, metavar=("TARGET", "HEX"))
    args = parser.parse_args()
    faulthandler.enable()
    if args.replay:
        with tempfile.TemporaryDirectory() as folder:
            feed(args.replay[0], bytes.fromhex(args.replay[1]), Path(folder))
        return
    # A drawn recipe often has a setting of an absent step, and each would give a notice.
    logging.getLogger("c4forge").setLevel(logging.ERROR)
    campaign = Campaign(args.targets)
    rng = random.Random(args.seed)
    seconds_each = args.seconds / len(args.targets)
    has_atheris = bool(importlib.util.find_spec("atheris"))
    for target in args.targets:
        run_hypothesis(campaign, target, seconds_each / 4 if has_atheris else seconds_each, rng)
    if has_atheris:
        run_atheris(campaign, seconds_each * 3 / 4, rng)
    campaign.end()


if __name__ == "__main__":
    main()
