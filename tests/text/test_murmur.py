"""The hash kernel, against the reference implementation of MurmurHash3."""

import mmh3
from hypothesis import given
from hypothesis import strategies as st

from c4forge.pipelines.text.murmur import hash_texts
from c4forge.pipelines.text.texts import Texts


@given(st.lists(st.text(max_size=70), max_size=4))
def test_hashes_are_murmur3(strings):
    expected = [list(mmh3.mmh3_x64_128_utupledigest(string.encode())) for string in strings]
    assert hash_texts(Texts.of(strings)).tolist() == expected
