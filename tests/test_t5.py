"""The model against transformers' T5, with the released weights."""

import dataclasses

import pytest
import torch
import transformers
from transformers.optimization import Adafactor as TheirAdafactor

from c4forge.model.config import SHAPES, Settings
from c4forge.model.decoding import generate
from c4forge.model.optimizers import Adafactor, ScaledAdamW
from c4forge.model.t5 import T5
from c4forge.model.weights import find_vocabulary, load_model, their_name

PROMPTS = [
    "The <extra_id_0> walks in <extra_id_1> park",
    "translate English to German: The house is wonderful, and the garden behind it is larger than it looks.",
    "summarize: " + "The river rose all night, and by morning the lower road was closed to traffic. " * 12,
]
TARGETS = ["<extra_id_0> dog <extra_id_1> the", "Das Haus ist wunderbar.", "the river rose all night " * 30]


@pytest.fixture(scope="module", params=["google-t5/t5-small", "google/flan-t5-small"])
def pair(request):
    theirs = transformers.T5ForConditionalGeneration.from_pretrained(
        request.param, dtype=torch.float32
    ).eval()
    return *load_model(request.param), theirs, transformers.AutoTokenizer.from_pretrained(request.param)


@pytest.mark.parametrize("rows", [slice(None), slice(2, 3)], ids=["padded", "unpadded"])
@pytest.mark.model_hub
def test_logits_loss_and_gradients(pair, rows):
    ours, _, theirs, tokenizer = pair
    inputs, targets = (
        tokenizer(texts[rows], padding=True, return_tensors="pt") for texts in (PROMPTS, TARGETS)
    )
    is_real = None if inputs.attention_mask.all() else inputs.attention_mask.bool()
    expected = theirs(**inputs, labels=targets.input_ids.masked_fill(targets.attention_mask == 0, -100))
    assert (ours.logits(inputs.input_ids, targets.input_ids, is_real) - expected.logits).abs().max() <= 1e-4
    loss = ours(inputs.input_ids, targets.input_ids, is_real)
    assert loss.item() == pytest.approx(expected.loss.item(), abs=1e-4)
    for model, value in ((ours, loss), (theirs, expected.loss)):
        model.zero_grad()
        value.backward()
    for name, parameter in ours.named_parameters():
        assert (
            parameter.grad - theirs.get_parameter(their_name(name, ours.shape)).grad
        ).abs().max() <= 1e-4, name


@pytest.mark.parametrize(("beams", "penalty"), [(1, 1.0), (4, 1.0), (3, 0.6)])
@pytest.mark.model_hub
def test_greedy_and_beam_output(pair, beams, penalty):
    ours, vocabulary, theirs, tokenizer = pair
    inputs = tokenizer(PROMPTS, padding=True, return_tensors="pt")
    prompts = [vocabulary.encode_prompt(prompt) for prompt in PROMPTS]
    assert [prompt.tolist() for prompt in prompts] == tokenizer(PROMPTS).input_ids
    search = {"num_beams": beams, "length_penalty": penalty} if beams > 1 else {}
    expected = [row[1:] for row in theirs.generate(**inputs, max_new_tokens=24, **search).tolist()]
    expected = [row[: row.index(1) + 1] if 1 in row else row for row in expected]
    assert generate([ours], prompts, 24, beams, penalty) == expected


@pytest.mark.model_hub
def test_sentinels_count_down_from_32099_and_pages_cannot_spell_them():
    vocabulary = find_vocabulary("google-t5/t5-small")
    assert (vocabulary.encode_prompt("<extra_id_0><extra_id_99>").tolist(), vocabulary.padded_size) == (
        [32099, 32000, 1],
        32128,
    )
    (tokens,) = vocabulary.encode_documents(["<pad> a </s> b <extra_id_0>"])
    assert 1 < tokens[:-1].min() <= tokens.max() < 32000
    assert vocabulary.decode([32099, 3, 9, 32098, 32127, 1]) == "<extra_id_0> a <extra_id_1>"


@pytest.mark.parametrize(
    ("size", "millions"),
    [("tiny", 5.5), ("small", 60.5), ("base", 222.9), ("large", 737.7), ("3b", 2852), ("11b", 11307)],
)
def test_sizes(size, millions):
    with torch.device("meta"):
        assert sum(p.numel() for p in T5(SHAPES["1.0"][size]).parameters()) / 1e6 == pytest.approx(
            millions, 0.005
        )


def test_initial_weights_have_the_originals_scales():
    ours, theirs = (
        T5(SHAPES["1.0"]["small"]),
        transformers.T5ForConditionalGeneration(transformers.T5Config()),
    )
    for name, parameter in ours.named_parameters():
        expected = theirs.get_parameter(their_name(name, ours.shape)).square().mean().item()
        assert parameter.square().mean().item() == pytest.approx(
            expected, 0.6 if "positions" in name else 0.05
        ), name


@pytest.mark.filterwarnings("ignore:flex_attention called without")
@torch.no_grad()
def test_flex_attention_gives_the_same_logits():
    torch.manual_seed(0)
    model, inputs = (
        T5(dataclasses.replace(SHAPES["1.0"]["tiny"], vocab_size=128)),
        torch.randint(2, 128, (2, 40)),
    )
    expected = model.logits(inputs, inputs[:, :9])
    model.encoder.uses_flex = model.decoder.uses_flex = True
    assert (model.logits(inputs, inputs[:, :9]) - expected).abs().max() <= 1e-4


def test_adafactor_is_t5s():
    torch.manual_seed(0)
    ours = {"matrix": torch.randn(128, 200) * 0.03, "vector": torch.zeros(9)}
    theirs = [tensor.clone().requires_grad_() for tensor in ours.values()]
    optimizer = Adafactor(ours, Settings(optimizer="adafactor", warmup=3))
    reference = TheirAdafactor(theirs, lr=0.01, relative_step=False, scale_parameter=True)
    for step in range(1, 7):
        for mine, other in zip(ours.values(), theirs, strict=True):
            other.grad = torch.randn_like(other) * step**3
            mine.grad = other.grad.clone()
        reference.param_groups[0]["lr"] = 0.01 * min(1, (3 / step) ** 0.5)
        reference.step()
        optimizer.step(step, 1.0)
    for mine, other in zip(ours.values(), theirs, strict=True):
        torch.testing.assert_close(mine, other.detach(), rtol=1e-4, atol=1e-8)
    assert Adafactor({}, Settings(warmup=10_000)).rate(2**19) == pytest.approx(2**-9.5)


def test_adamw_is_adam_scaled_by_the_rms():
    torch.manual_seed(0)
    mine = torch.randn(30, 7) * 5
    other, optimizer = mine.clone().requires_grad_(), ScaledAdamW({"w": mine}, Settings(steps=6, warmup=2))
    reference = torch.optim.Adam([other])
    for step in range(1, 7):
        other.grad = torch.randn_like(other)
        mine.grad = other.grad.clone()
        reference.param_groups[0]["lr"] = optimizer.rate(step) * other.square().mean().sqrt().item()
        # Ours is added before the correction for the zero start, as in nanoT5.
        reference.param_groups[0]["eps"] = 1e-6 / (1 - 0.999**step) ** 0.5
        torch.nn.utils.clip_grad_norm_([other], 1)
        reference.step()
        optimizer.step(step, optimizer.gradient_norm().item())
    torch.testing.assert_close(mine, other.detach(), rtol=0, atol=1e-5)
    assert optimizer.rate(1) < optimizer.rate(2) == 0.01 > optimizer.rate(3) > optimizer.rate(6) > 0
