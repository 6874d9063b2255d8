"""The check and repair of UTF-8, against Python's decoder."""

import numpy as np
from hypothesis import given
from strategies import LINES, SPACES, texts_of, with_bad_utf8

from c4forge.pipelines.text.texts import Texts
from c4forge.pipelines.text.utf8 import repair_utf8


def count_bad_sequences(body):
    return len(body.decode(errors="replace")) - len(body.decode(errors="ignore"))


@given(with_bad_utf8(texts_of(SPACES, LINES)))
def test_bad_bytes_are_replaced_and_counted(bodies):
    repaired = repair_utf8(Texts.of_bytes(bodies), skipped=np.zeros(len(bodies), np.bool_))
    expected = [body.decode(errors="replace").encode() for body in bodies]
    assert [bytes(view) for view in repaired.texts.views()] == expected
    assert repaired.replacements == sum(map(count_bad_sequences, bodies))


def test_a_skipped_text_keeps_its_bytes():
    repaired = repair_utf8(Texts.of_bytes([b"caf\xe9", b"caf\xe9"]), skipped=np.array([True, False]))
    assert [bytes(view) for view in repaired.texts.views()] == [b"caf\xe9", "caf\ufffd".encode()]
    assert repaired.replacements == 1
