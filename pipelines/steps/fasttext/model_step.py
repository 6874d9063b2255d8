"""What the steps that predict with a fastText model have in common."""

import difflib

from ...errors import UsageError
from ...notices import name_some
from ..core import FilePath, PageStep
from ..core.shared_files import local_file
from .model import Model, open_model
from .vocabulary import LABEL_PREFIX

_MOST_LABELS_NAMED = 12


class ModelStep(PageStep):
    model: FilePath = ""
    """A supervised fastText model, `.bin` or `.ftz`: a path, a URL or `hf://OWNER/REPO/FILE`."""

    def shared_files(self) -> dict[str, str]:
        return {self.model: self.model}

    def check(self) -> None:
        self._opened().check_weights()

    def _opened(self) -> Model:
        # Asking for each batch costs little, and notices a file that has changed under the build.
        return open_model(local_file(self.model), self.model)

    def _number_of_label(self, label: str) -> int:
        """Return the place of a label among the model's. It may be given with fastText's prefix."""
        labels = self._opened().labels
        name = label.removeprefix(LABEL_PREFIX)
        if name in labels:
            return labels.index(name)
        close = [known for known in labels if known.lower() == name.lower()]
        close += difflib.get_close_matches(name, labels, 1, cutoff=0.7)
        hint = f"Did you mean {close[0]!r:.40}? " if close else ""
        raise UsageError(f"{self.name}: {self.model} has no label {name!r:.80}. {hint}{self._list_labels()}")

    def _list_labels(self) -> str:
        quoted = [f"{label!r:.40}" for label in self._opened().labels]
        return f"Its labels are {name_some(quoted, _MOST_LABELS_NAMED)}."
