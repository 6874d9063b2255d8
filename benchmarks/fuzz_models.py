"""A fuzz target for fastText models: whatever the parser accepts, the kernels must be able to run."""

import struct

import numpy as np
from fasttext_models import RandomModel, tables_in_memory
from fuzz_draw import Draw

from c4forge.pipelines.steps.fasttext.file_format import Loss
from c4forge.pipelines.steps.fasttext.model import Model
from c4forge.pipelines.storage.downloads import LocalFile
from c4forge.pipelines.text.texts import Texts

_ODD_NUMBERS = (0, 1, 2, 3, -1, 17, 64, 65, 256, 4096, 2**20, 2**30, 2**31 - 1, -(2**31))
# The header and the sizes of the dictionary.
_HEADER_BYTES = 92


def fasttext_model(draw: Draw) -> None:
    content = bytearray(_sound_model(draw).content())
    for _ in range(draw.one_of((0, 1, 1, 2))):
        in_header = 4 * draw.below(_HEADER_BYTES // 4)
        place = draw.one_of((in_header, draw.below(400), draw.below(len(content))))
        content[place : place + 4] = struct.pack("<i", draw.one_of(_ODD_NUMBERS))
    path = draw.file("model.bin", draw.edited(bytes(content))).location

    model = Model(LocalFile(path, sha256=""), path)
    model.check_weights()
    with tables_in_memory():
        probabilities = model.probabilities(Texts.of_bytes([draw.text(), b"the river", draw.text()]))
    # The library adds 1e-5 at each level of its tree.
    assert np.all((probabilities >= 0) & (probabilities < 1.001))


def _sound_model(draw: Draw) -> RandomModel:
    return RandomModel(
        labels=[f"__label__{number}" for number in range(draw.one_of((2, 1, 5)))],
        loss=draw.one_of(list(Loss)),
        dimensions=draw.one_of((1, 3, 16, 17)),
        buckets=draw.one_of((1, 7, 32, 100)),
        min_chars=draw.below(4),
        max_chars=draw.one_of((0, 1, 4, 64)),
        max_words=draw.one_of((1, 2, 64)),
        part_width=draw.below(3),
        has_norms=bool(draw.below(2)),
        is_output_quantised=bool(draw.below(2)),
        kept_share=draw.one_of((None, 0, 0.5, 1)),
    )
