"""Names each page's language with a fastText model, as FineWeb does."""

import re
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from ...corpus.layout import LANGUAGE_CODE, UNDETERMINED
from ...errors import UsageError
from ...text.kernel import Floats, Ints
from ...text.languages import Language
from ...text.texts import Texts, arrow_numbers
from ..core import Batch, FilePath, Phrases, Reason, Share
from .model_step import ModelStep
from .vocabulary import LABEL_PREFIX

DEFAULT_MODEL = "https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.bin"
_ALL = "all"


class _Guesses(NamedTuple):
    # For each page: its likeliest label, that label's probability, and the highest of any listed language.
    likeliest: Ints
    scores: Floats
    listed_scores: Floats


class FasttextLanguage(ModelStep):
    """Name each page's language with a fastText model, and keep the listed ones.

    The column `language` gets the likeliest language, and `language_score` its probability. They replace an
    input's columns of those names. As in datatrove, a page is kept if any listed language scores above the
    threshold.
    """

    model: FilePath = DEFAULT_MODEL
    """A fastText model whose labels are languages: a path, a URL or `hf://OWNER/REPO/FILE`. The default
    knows 176 languages."""
    languages: Phrases = ("en",)
    """The model's labels for the languages to keep, or `all`."""
    language_threshold: Share = 0.65
    """The score that a listed language must exceed."""
    language_shards: bool = False
    """Whether each language gets shards of its own, such as `train/de.part-00000-of-00001.parquet`."""

    main_setting = "languages"
    adds_columns = ("language", "language_score")
    reasons = (
        Reason(
            "wrong_language",
            "not surely in a listed language",
            detail="Likeliest language",
            counted_in="languages_dropped",
        ),
    )

    def apply(self, pages: Batch) -> Batch:
        guesses = self._guess(pages.text)
        names = [*self._opened().labels, UNDETERMINED]
        # The model may know nothing of a page, and then gives no label at all.
        numbers = np.where(guesses.scores > 0, guesses.likeliest, len(names) - 1)
        languages = np.array(names, np.object_)[numbers]

        pages = pages.with_column("language", Texts.of(names).take(numbers).to_arrow())
        pages = pages.with_column("language_score", arrow_numbers(guesses.scores, pa.float64()))
        if self.language_shards:
            pages = pages.with_shard_key("language", languages)
        return pages.drop(
            guesses.listed_scores <= self.language_threshold, "wrong_language", detail=languages
        )

    def _guess(self, texts: Texts) -> _Guesses:
        listed = self._listed_labels()
        parts = [
            _Guesses(rows.argmax(axis=1), rows.max(axis=1), rows[:, listed].max(axis=1))
            for rows in self._opened().probabilities_in_parts(texts)
        ]
        return _Guesses(*map(np.concatenate, zip(*parts, strict=True)))

    def _listed_labels(self) -> list[int]:
        if _ALL in self.languages:
            return list(range(len(self._opened().labels)))
        return list(map(self._number_of_label, self.languages))

    def added_column_types(self) -> dict[str, pa.DataType]:
        return {"language": pa.string(), "language_score": pa.float64()}

    def tidied(self, folder: Path) -> Self:
        """Split the languages at commas, and refuse a model in their place before any is downloaded."""
        for item in self.languages:
            if item.lower().endswith((".bin", ".ftz")):
                raise UsageError(
                    f"{self.name} takes languages, such as en or de,fr, and was given a file. "
                    f"Name a model with --set {self.name}.model=FILE."
                )
        typed = [
            part.strip().removeprefix(LABEL_PREFIX) for item in self.languages for part in item.split(",")
        ]
        return super().tidied(folder).replace(languages=tuple(dict.fromkeys(filter(None, typed))))

    def check(self) -> None:
        self._listed_labels()
        odd = [label for label in self._opened().labels if not re.fullmatch(LANGUAGE_CODE, label)]
        if odd and self.language_shards:
            raise UsageError(
                f"{self.model} has the label {odd[0]!r:.80}, which cannot name a shard: that takes up to 64 "
                "letters, hyphens and underscores. Add --set language_shards=false."
            )
        super().check()

    def missing_main_setting(self) -> UsageError:
        return self.missing_setting("languages")

    # These declarations depend on the settings.

    @property
    def sets_shard_keys(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("language",) if self.language_shards else ()

    @property
    def keeps_language(self) -> str:  # type: ignore[override]
        return self.languages[0] if len(self.languages) == 1 and _ALL not in self.languages else ""

    @property
    def made_for_english(self) -> bool:  # type: ignore[override]
        return self.keeps_language == "en"

    def advice_for_language(self, language: Language) -> str:
        if not self.made_for_english:
            return ""
        return f"To keep {language.name} instead, add --set {self.name}={language.code}."
