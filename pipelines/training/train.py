"""Trains a classifier as one Python call."""

import dataclasses
import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..corpus.among_inputs import without_stray_corpora
from ..errors import BuildError, UsageError, as_build_errors
from ..inputs.inputs import Inputs, Paths
from ..inputs.source import Source
from ..notices import notify
from ..recipes.loading import load_recipe
from ..recipes.recipe import Recipe
from ..steps.core.file_hashes import content_hash
from ..steps.fasttext.model import Model
from ..storage import Folder, PathLike, absolute, folder_at, resolved
from ..storage.downloads import LocalFile
from ..text.kernel import Floats, Mask
from ..text.texts import Texts
from .fitting import LibrarySettings, check_library, fit, settings_for
from .held_out import THRESHOLDS, AtThreshold, area_under_curve, at_threshold, choose_held_out, in_batches
from .lines import BAD, GOOD, training_line
from .sampling import Sample, read_pages

MIN_PAGES = 10
MAX_PAGES = 2_000_000
_MAX_SEED = 2**31 - 1
_MAX_EPOCHS = 10_000
_MAX_THREADS = 256


@dataclasses.dataclass(frozen=True)
class SideCounts:
    """How many of the good pages, or of the bad ones, were used in each way."""

    read: int
    trained_on: int
    held_out: int


@dataclasses.dataclass(frozen=True)
class TrainedClassifier:
    """What went into a model, and how well it does on the held-out pages."""

    path: str
    bytes: int
    good: SideCounts
    bad: SideCounts
    auc: float
    thresholds: list[AtThreshold]
    # The arguments of `fasttext.train_supervised`.
    settings: LibrarySettings


class _Examples(NamedTuple):
    """As many good pages as bad ones, in random order."""

    texts: list[bytes]
    is_good: Mask
    is_held_out: Mask
    pages_read: dict[str, int]

    def counts_of(self, label: str) -> SideCounts:
        is_held_out = self.is_held_out[self.is_good == (label == GOOD)]
        return SideCounts(self.pages_read[label], int((~is_held_out).sum()), int(is_held_out.sum()))

    def texts_where(self, is_chosen: Mask) -> list[bytes]:
        return [self.texts[place] for place in np.flatnonzero(is_chosen).tolist()]


def train_classifier(
    good: Paths,
    bad: Paths,
    output: PathLike,
    *,
    max_pages: int = 100_000,
    seed: int = 0,
    epochs: int | None = None,
    threads: int = 1,
    text_field: str = "text",
    base_url: PathLike | None = None,
    max_files: int | None = None,
    sample: float | None = None,
    source: str = "wet",
    overwrite: bool = False,
    progress: bool = False,
) -> TrainedClassifier:
    """Train a fastText model with the labels `good` and `bad`, write it, and return its held-out figures.

    Each side is anything that `build_corpus` takes as its inputs, and gives up to `max_pages` pages. With one
    thread, the same inputs and seed give the same file.
    """
    _check_range("--max-pages", max_pages, MIN_PAGES, MAX_PAGES)
    _check_range("--seed", seed, 0, _MAX_SEED)
    _check_range("--threads", threads, 1, _MAX_THREADS)
    if epochs is not None:
        _check_range("--epochs", epochs, 1, _MAX_EPOCHS)
    check_library()
    recipe = load_recipe([], text_field=text_field, columns=())
    path = absolute(output)
    folder, name = _place_of_output(output)
    _refuse_to_replace(folder, name, overwrite)
    sources = {
        label: Inputs.of(paths, base_url, max_files, sample, source).find_sources(without_stray_corpora)
        for label, paths in ((GOOD, good), (BAD, bad))
    }
    _refuse_to_replace_an_input(path, sources[GOOD] + sources[BAD])

    with (
        as_build_errors(
            f"{folder} or {tempfile.gettempdir()}", to_save_memory="a lower --max-pages", resumes=False
        ),
        # Opening the draft now shows at once whether it can be written.
        folder.create(name, durable=True) as draft,
        tempfile.TemporaryDirectory(prefix="c4forge-") as scratch,
    ):
        examples = _draw_examples(sources, recipe, max_pages, seed, progress)
        settings = settings_for(examples.texts_where(~examples.is_held_out))
        settings |= {"epoch": epochs or settings["epoch"], "seed": seed, "thread": threads}
        model_file = Path(scratch, "model.bin")
        fit(_write_lines(examples, Path(scratch, "lines.txt")), model_file, settings, progress)
        trained = _evaluate(model_file, examples, path, settings)
        with open(model_file, "rb") as saved:
            shutil.copyfileobj(saved, draft)
        # Another run may have finished meanwhile.
        _refuse_to_replace(folder, name, overwrite)
    return trained


def _check_range(option: str, value: int, low: int, high: int) -> None:
    if not isinstance(value, int) or not low <= value <= high:
        raise UsageError(f"{option} must be a whole number from {low:,} to {high:,}, not {value!r:.40}.")


def _place_of_output(output: PathLike) -> tuple[Folder, str]:
    path = absolute(output)
    if os.fspath(output).endswith("/") or os.path.isdir(path):
        raise UsageError(f"{path} is a folder. Name the model's file, such as quality.bin.")
    folder, name = os.path.split(path)
    return folder_at(folder), name


def _refuse_to_replace(folder: Folder, name: str, overwrite: bool) -> None:
    if not overwrite and folder.size(name) is not None:
        raise UsageError(f"{folder}/{name} exists. Add --overwrite to replace it, or choose another name.")


def _refuse_to_replace_an_input(path: str, sources: list[Source]) -> None:
    if resolved(path) in {resolved(source.location) for source in sources}:
        raise UsageError(f"{path} is an input, and the model would replace it. Choose another output.")


def _draw_examples(
    sources: dict[str, list[Source]], recipe: Recipe, max_pages: int, seed: int, progress: bool
) -> _Examples:
    def fill(sample: Sample, label: str) -> Sample:
        for pages in read_pages(sources[label], recipe, seed, label, progress):
            sample.add(pages, recipe)
        if len(sample.texts) < MIN_PAGES:
            others = " that are not good pages too" if sample.pages_left_out else ""
            raise UsageError(
                f"Training needs at least {MIN_PAGES} different pages with text on each side, and the "
                f"{label} inputs have {len(sample.texts)}{others}. Each row, record or .txt file is one page."
            )
        return sample

    good = fill(Sample(max_pages, seed), GOOD)
    # The bad side is often a whole crawl, from which the good pages were chosen.
    bad = fill(Sample(len(good.texts), seed, left_out=good.texts), BAD)
    if bad.pages_left_out:
        notify(f"Bad pages that were left out, since they are good pages too: {bad.pages_left_out:,}.")

    count = len(bad.texts)
    in_order = good.best_first()[:count] + bad.best_first()
    rng = np.random.default_rng(seed)
    places = rng.permutation(len(in_order))
    texts = [in_order[place] for place in places.tolist()]
    is_good = places < count
    is_held_out = choose_held_out(texts, is_good, rng)
    if not is_held_out[is_good].any() or not is_held_out[~is_good].any():
        raise UsageError(
            "The pages are nearly all copies of one another, so none can be held out. Give more varied pages."
        )
    return _Examples(texts, is_good, is_held_out, {GOOD: good.pages_read, BAD: bad.pages_read})


def _write_lines(examples: _Examples, path: Path) -> Path:
    with open(path, "wb") as file:
        for place in np.flatnonzero(~examples.is_held_out).tolist():
            file.write(training_line(GOOD if examples.is_good[place] else BAD, examples.texts[place]))
    return path


def _evaluate(file: Path, examples: _Examples, path: str, settings: LibrarySettings) -> TrainedClassifier:
    """Score the held-out pages with the saved file, and with the code that scores them in a build."""
    try:
        model = Model(LocalFile(str(file), content_hash(str(file))), "The new model")
    except UsageError:
        # The library does not report a failed write.
        raise BuildError(
            f"fastText could not save the model in {tempfile.gettempdir()}. Free some space, or set TMPDIR."
        ) from None
    model.check_weights()
    good_scores = _scores(model, examples.texts_where(examples.is_held_out & examples.is_good))
    bad_scores = _scores(model, examples.texts_where(examples.is_held_out & ~examples.is_good))
    return TrainedClassifier(
        path=path,
        bytes=file.stat().st_size,
        good=examples.counts_of(GOOD),
        bad=examples.counts_of(BAD),
        auc=area_under_curve(good_scores, bad_scores),
        thresholds=[at_threshold(threshold, good_scores, bad_scores) for threshold in THRESHOLDS],
        settings=settings,
    )


def _scores(model: Model, texts: list[bytes]) -> Floats:
    parts = [
        part for batch in in_batches(texts) for part in model.probabilities_in_parts(Texts.of_bytes(batch))
    ]
    return np.concatenate(parts)[:, model.labels.index(GOOD)]
