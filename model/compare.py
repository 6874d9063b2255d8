"""Trains one model on each corpus or setting with several seeds, and scores all on the same pages."""

import dataclasses
import hashlib
import json
import re
import statistics
from collections.abc import Callable
from pathlib import Path

from .config import Settings
from .corpus import Corpus
from .data import VALIDATION_TOKENS, Text
from .errors import UsageError
from .objectives import Objective
from .ranks import join_ranks
from .train import train
from .trainer import Trainer
from .weights import load_model

# A shorter sentence may well be written twice.
_MIN_SENTENCE_CHARS = 40
_SENTENCE_END = re.compile(r"[.?!。\n]")
_NO_WORD = re.compile(r"[^\w.?!。\n[]+|\[(?:(?:\d*|edit|citation needed)\])?")
_URL_NOISE = re.compile(r"https?://(www\.)?|/*(\?(utm_|ref|feed).*)?$")


class KeepApart:
    """Takes the held-out pages out of any corpus: by URL, and as lines that share a sentence with them.

    Another recipe may have the same page with more lines, or the same text at another address.
    """

    def __init__(self, pages: list[tuple[str, str]]) -> None:
        self.urls = {_URL_NOISE.sub("", url) for url, _ in pages}
        sentences = (one for _, text in pages for one in _SENTENCE_END.split(_NO_WORD.sub("", text.lower())))
        self.sentences = {sentence for sentence in sentences if len(sentence) >= _MIN_SENTENCE_CHARS}

    def __call__(self, url: str, text: str) -> str:
        if _URL_NOISE.sub("", url) in self.urls:
            return ""
        lines = zip(text.split("\n"), _NO_WORD.sub("", text.lower()).split("\n"), strict=True)
        return "\n".join(line for line, bare in lines if self.sentences.isdisjoint(_SENTENCE_END.split(bare)))


def compare(
    arms: dict[str, tuple[str, Settings]],
    base: Settings,
    sources: dict[str, str],
    seeds: int,
    output: Path,
    say: Callable[[str], None],
) -> str | None:
    """The table, or None after a stop. An arm is a corpus and settings; a source gives held-out pages."""
    corpora = {
        place: Corpus.open(place) for place in {*sources.values(), *(place for place, _ in arms.values())}
    }
    held = {
        name: corpora[at].validation_pages(4 * VALIDATION_TOKENS // len(sources))
        for name, at in sources.items()
    }
    pages = [page for some in held.values() for page in some]
    apart, digest = KeepApart(pages), hashlib.sha256(json.dumps(pages).encode()).hexdigest()
    if output.exists() and {path.name for path in output.iterdir()} and not (output / "runs").is_dir():
        raise UsageError(f"{output} holds files and no comparison. Choose another --output.")
    losses: dict[str, dict[str, list[float]]] = {arm: {} for arm in arms}
    for seed in range(base.seed, base.seed + seeds):
        for arm, (place, settings) in arms.items():
            corpus, run = corpora[place], output / "runs" / f"{arm}-steps-{settings.steps}-seed-{seed}"
            corpus = dataclasses.replace(
                corpus, keep_apart=apart, fingerprint=f"{corpus.fingerprint} {digest}"
            )
            say(f"{arm}, seed {seed}:")
            if (
                train(run, dataclasses.replace(settings, seed=seed), corpus, say=say, held_out=pages)
                < settings.steps
            ):
                return None
            model, vocabulary = load_model(str(run))
            text = Text(corpus, vocabulary, Objective(base))
            with join_ranks() as ranks:
                trainer = Trainer(model, base, ranks)
                found = {
                    name: trainer.validate(text.validation(some), base.batch_size // base.accumulation)
                    for name, some in held.items()
                }
            parts = {f"On the pages of {name}": loss for name, loss in found.items() if len(found) > 1}
            for column, loss in {"Held-out loss": statistics.mean(found.values()), **parts}.items():
                losses[arm].setdefault(column, []).append(loss)
    table = _table(
        losses,
        f"Objective {base.objective}, {len(apart.urls):,} held-out pages, {seeds} seed{'s' * (seeds > 1)}",
    )
    (output / "results.json").write_text(json.dumps(losses, indent=1))
    (output / "table.md").write_text(table, "utf-8")
    _plot(losses, output / "plot.png")
    return table


def _table(losses: dict[str, dict[str, list[float]]], title: str) -> str:
    def cell(values: list[float]) -> str:
        return f"{statistics.mean(values):.3f} ({min(values):.3f} to {max(values):.3f})"

    columns = list(next(iter(losses.values())))
    rows = [["", *columns], ["---", *["--:"] * len(columns)]]
    rows += [[arm, *map(cell, found.values())] for arm, found in losses.items()]
    lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"{title}: the mean loss in nats a token, and its range. Lower is better.\n\n{lines}"


def _plot(losses: dict[str, dict[str, list[float]]], path: Path) -> None:
    from matplotlib.figure import Figure

    columns = list(next(iter(losses.values())))
    figure = Figure(figsize=(2 + 3 * len(columns), 1.4 + 0.5 * len(losses)), layout="constrained")
    for axes, column in zip(
        figure.subplots(1, len(columns), sharey=True, squeeze=False)[0], columns, strict=True
    ):
        for row, values in enumerate(found[column] for found in losses.values()):
            axes.plot(values, [row] * len(values), f"C{row}o-", alpha=0.6)
            axes.plot(statistics.mean(values), row, "k|", markersize=16)
        axes.set(title=column, xlabel="Each seed, and the mean", ylim=(len(losses) - 0.5, -0.5))
        axes.set_yticks(range(len(losses)), losses)
    figure.savefig(path, dpi=110)
