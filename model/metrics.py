"""What a run shows and records: a progress bar, JSON Lines, TensorBoard events and a plot."""

import contextlib
import json
import sys
import threading
import time
from pathlib import Path

import torch
from tqdm import tqdm

FILE = "metrics.jsonl"
UNIGRAM = "unigram_loss"
# Dense bf16 operations a second, from the makers' data sheets. The first name that matches counts.
_PEAKS = {"H100 PCIe": 756e12, "H100 NVL": 835e12, "H100": 989e12, "H200": 989e12, "A100": 312e12}


def peak_flops(device: torch.device, dtype: torch.dtype) -> float:
    """For a device that is not listed, what a large matrix product reaches on it."""
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else ""
    if dtype == torch.bfloat16 and (listed := [peak for known, peak in _PEAKS.items() if known in name]):
        return listed[0]
    size, times = 8192 if name else 1024, []
    matrix = torch.ones(size, size, device=device, dtype=dtype)
    for _ in range(6):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)


def read_metrics(folder: Path) -> list[dict[str, float]]:
    rows = []
    # A killed run may leave half a line.
    with contextlib.suppress(FileNotFoundError, ValueError), open(folder / FILE) as lines:
        for line in lines:
            rows.append(json.loads(line))
    return rows


class Recorder:
    def __init__(self, folder: Path, step: int, steps: int) -> None:
        """`step` is that of the newest checkpoint, or -1."""
        from torch.utils.tensorboard import SummaryWriter

        self.folder = folder
        # Steps after the checkpoint are about to be taken again.
        kept = [row for row in read_metrics(folder) if row["step"] <= step]
        (folder / ".draft").write_text("".join(f"{json.dumps(row)}\n" for row in kept))
        (folder / ".draft").replace(folder / FILE)
        self.events = SummaryWriter(str(folder / "tensorboard"), purge_step=step + 1)
        # tqdm's own lock is a semaphore, which Python reports as leaked when a rank exits abruptly.
        tqdm.set_lock(threading.RLock())
        self.bar = tqdm(total=steps, initial=max(step, 0), unit="step", disable=None, dynamic_ncols=True)

    def record(self, step: int, values: dict[str, float]) -> None:
        with open(self.folder / FILE, "a") as file:
            file.write(f"{json.dumps({'step': step, **values})}\n")
        for name, value in values.items():
            self.events.add_scalar(name, value, step)
        speed = ""
        if "loss" in values:
            rate, mfu = values["tokens_per_second"], values["mfu"]
            speed = f"loss {values['loss']:.3f}, {rate:,.0f} tokens/s, MFU {mfu:.0%}"
            self.bar.set_postfix_str(speed, refresh=False)
            self.bar.update()
        if "validation_loss" in values:
            line = f"step {step:>7,}  validation loss {values['validation_loss']:.3f}"
            line += "".join(f", {name} {value:.4f}" for name, value in values.items() if "/" in name)
            note = speed or (UNIGRAM in values and f"unigram {values[UNIGRAM]:.3f}")
            self.bar.write(f"{line}  ({note})" if note else line)
            sys.stdout.flush()

    def close(self) -> None:
        self.bar.close()
        self.events.close()
        plot_losses(self.folder)


def plot_losses(folder: Path) -> None:
    from matplotlib.figure import Figure

    rows, figure = read_metrics(folder), Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel="Step", ylabel="Loss (nats a target token)")
    for name, label, style in (("loss", "Training", "C0-"), ("validation_loss", "Validation", "C1o-")):
        points = [(row["step"], row[name]) for row in rows if name in row]
        points = points[:: 1 + len(points) // 5000]
        axes.plot(
            [x for x, _ in points], [y for _, y in points], style, label=label, linewidth=1, markersize=3
        )
    if rows and UNIGRAM in rows[0]:
        axes.axhline(rows[0][UNIGRAM], color="gray", linestyle="--", label="Unigram, on validation")
    axes.legend(frameon=False)
    figure.savefig(folder / "loss.png", dpi=110)
