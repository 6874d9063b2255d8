"""Each objective's properties, and what each architecture's masks hide."""

import dataclasses
import itertools
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from c4forge.model.config import ARCHITECTURES, OBJECTIVES, SHAPES
from c4forge.model.data import pad, real_tokens
from c4forge.model.decoding import generate
from c4forge.model.kernels import position_bias
from c4forge.model.objectives import FUNCTIONS, Noise
from c4forge.model.t5 import T5

MASK = 1099
# A multiple of 7 ends a sentence.
VOCABULARY = SimpleNamespace(size=1100, first_sentinel=MASK, ends_sentence=np.arange(1000) % 7 == 0)
cases = given(st.integers(3, 900), st.floats(0.01, 0.95), st.integers(0, 999))
quick = settings(max_examples=60)


def apply(name, length, rate, seed):
    """The tokens are distinct and in order, so each tells where it stood."""
    tokens = np.arange(3, 3 + length)
    inputs, targets = FUNCTIONS[name](tokens, Noise(rate, 3, VOCABULARY, np.random.default_rng(seed)))
    return tokens.tolist(), inputs.tolist(), targets.tolist()


def sentences(tokens):
    ends = [0, *(i + 1 for i, token in enumerate(tokens) if token % 7 == 0), len(tokens)]
    return [tokens[start:end] for start, end in itertools.pairwise(ends) if start < end]


def test_every_listed_objective_has_its_function():
    assert {"spans", *FUNCTIONS} == set(OBJECTIVES)


@cases
@quick
def test_iid_rebuilds_the_text_through_its_sentinels(length, rate, seed):
    tokens, inputs, targets = apply("iid", length, rate, seed)
    cut = {}
    for token in targets:
        cut.setdefault(token, []) if token >= 1000 else cut[min(cut)].append(token)
    assert [token for one in inputs for token in cut.get(one, [one])] == tokens
    assert list(cut) == list(range(MASK, MASK - len(cut), -1))
    assert len(cut) <= 100
    assert all(cut.values())
    assert not any(min(pair) >= 1000 for pair in itertools.pairwise(inputs))


@cases
@quick
def test_dropping_and_deleting_keep_the_order(length, rate, seed):
    tokens, inputs, targets = apply("drop", length, rate, seed)
    assert (sorted(inputs + targets), sorted(inputs), sorted(targets)) == (tokens, inputs, targets)
    assert apply("bart-delete", length, rate, seed) == (tokens, inputs, tokens)


@pytest.mark.parametrize("name", ["bert", "mass", "bart-mask"])
@cases
@quick
def test_masking_keeps_the_places(name, length, rate, seed):
    tokens, inputs, targets = apply(name, length, rate, seed)
    others = {new for old, new in zip(tokens, inputs, strict=True) if new != old} - {MASK}
    assert targets == tokens
    assert others <= set(range(3, 1000) if name == "bert" else [])


@cases
@quick
def test_mass_hides_one_fragment_and_predicts_only_that(length, rate, seed):
    tokens, inputs, targets = apply("mass-fragment", length, rate, seed)
    assert targets == list(range(targets[0], targets[0] + max(1, round(rate * length))))
    assert inputs == [MASK if token in targets else token for token in tokens]


@cases
@quick
def test_reorderings_lose_nothing(length, rate, seed):
    for name in ("deshuffle", "bart-permute", "bart-rotate"):
        tokens, inputs, targets = apply(name, length, rate, seed)
        assert sorted(inputs) == targets == tokens
    start = inputs.index(3)
    assert inputs[start:] + inputs[:start] == tokens
    shuffled = apply("bart-permute", length, rate, seed)[1]
    assert all(shuffled[shuffled.index(one[0]) :][: len(one)] == one for one in sentences(tokens))


@cases
@quick
def test_language_modelling_predicts_the_rest(length, rate, seed):
    tokens, inputs, targets = apply("prefix-lm", length, rate, seed)
    assert (inputs + targets, bool(inputs and targets)) == (tokens, True)
    assert apply("lm", length, rate, seed) == (tokens, [], tokens)


@cases
@quick
def test_infilling_hides_its_share_behind_masks(length, rate, seed):
    tokens, inputs, targets = apply("bart-infill", length, rate, seed)
    kept = [token for token in inputs if token != MASK]
    assert (targets, sorted(kept)) == (tokens, kept)
    assert len(tokens) - len(kept) <= round(rate * length)
    assert rate > 0.5 or len(tokens) - len(kept) == round(rate * length) or length < 30
    # No token is missing without a mask in its place, and no two masks meet.
    for one, other in itertools.pairwise([2, *inputs, length + 3]):
        assert other == one + 1 or (one == MASK) != (other == MASK)
    tokens, inputs, targets = apply("bart", length, rate, seed)
    assert targets == tokens
    assert max(Counter(token for token in inputs if token != MASK).values(), default=1) == 1


def test_rates_and_lengths_are_as_asked():
    runs = {name: [apply(name, 500, 0.15, seed) for seed in range(200)] for name in FUNCTIONS}
    for name in ("iid", "drop", "mass", "bart-delete", "bart-infill", "bart"):
        lost = np.mean([len(set(tokens) - set(inputs)) for tokens, inputs, _ in runs[name]])
        assert lost / 500 == pytest.approx(0.15, abs=0.005), name
    changed = [
        new for old, inputs, _ in runs["bert"] for was, new in zip(old, inputs, strict=True) if was != new
    ]
    assert changed.count(MASK) / len(changed) == pytest.approx(0.9, abs=0.01)
    gaps = [
        row[i + 1] - row[i - 1] - 1
        for _, row, _ in runs["bart-infill"]
        for i in range(1, len(row) - 1)
        if row[i] == MASK
    ]
    assert (np.mean(gaps), np.var(gaps)) == pytest.approx((3, 3), abs=0.2)
    assert gaps.count(0) / len(gaps) == pytest.approx(np.exp(-3), abs=0.01)
    for name in ("deshuffle", "bart-permute", "bart-rotate", "bart"):
        assert (
            np.mean([(kept := [t for t in row if t != MASK]) != sorted(kept) for _, row, _ in runs[name]])
            > 0.98
        )


def small(architecture):
    torch.manual_seed(0)
    return T5(dataclasses.replace(SHAPES["1.0"]["tiny"], vocab_size=64, architecture=architecture)).eval()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_no_position_sees_what_its_mask_hides(architecture):
    """A position sees another exactly if its state changes with that one's token."""
    model, states = small(architecture), []
    for stack in model.stacks:
        stack.register_forward_hook(lambda _stack, _arguments, output: states.append(output.detach()))

    def run(tokens):
        states.clear()
        model.logits(tokens[None, :4], tokens[None, 4:])
        return torch.cat(states, 1)[0]

    tokens = torch.arange(10, 19)
    sees = torch.stack([(run(tokens.where(tokens != one, 50)) != run(tokens)).any(1) for one in tokens], 1)
    # The decoder reads its start token first, so a target stands one place later than it does here.
    expected = [
        [
            key <= query if architecture == "decoder-only" and key < 4 else key < max(4, query)
            for key in range(9)
        ]
        for query in range(9)
    ]
    assert sees.tolist() == expected


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@torch.no_grad()
def test_padding_and_the_cache_change_nothing(architecture):
    model, rng = small(architecture), np.random.default_rng(0)
    inputs = [rng.integers(2, 64, length) for length in (9, 3, 6)]
    answers = generate([model], inputs, 7)
    assert generate([model], inputs, 7, beams=3) == [
        generate([model], [one], 7, beams=3)[0] for one in inputs
    ]
    together = model.logits(pad(inputs), pad(answers), real_tokens(pad(inputs)))
    for row, (one, answer) in enumerate(zip(inputs, answers, strict=True)):
        alone = model.logits(pad([one]), pad([answer]))[0]
        assert alone.argmax(-1).tolist() == answer
        torch.testing.assert_close(together[row, : len(answer)], alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize("prefix", [0, 4, 6])
def test_every_query_sees_a_key_despite_padding(prefix):
    """A row of scores that is all masked has no softmax, and a GPU's kernels may give NaN for it."""
    is_real = torch.tensor([[False, False, False, True, True, True]])
    bias = position_bias(torch.zeros(2, 11), 6, is_real, prefix, "sdpa")
    assert (bias.dense_BHLK.amax(-1) == 0).all()


def test_one_stack_has_about_half_the_weights():
    layers = {
        name: sum(weights.numel() for key, weights in small(name).named_parameters() if "layers" in key)
        for name in ARCHITECTURES
    }
    assert layers["decoder-only"] == layers["prefix-lm"] < layers["shared"] < 0.6 * layers["encoder-decoder"]


@torch.no_grad()
def test_an_ensemble_averages_the_logits():
    models, inputs = [small("encoder-decoder"), small("prefix-lm")], [np.arange(2, 12)]
    for model in models:
        model.decoder.norm.weight.normal_()
    (answer,) = generate(models, inputs, 12)
    assert sum(model.logits(pad(inputs), pad([answer])) for model in models)[0].argmax(-1).tolist() == answer
    assert all(generate([model], inputs, 12) != [answer] for model in models)
