"""The model against transformers' T5, with the released weights."""

import copy
import dataclasses
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pytest
import torch
import transformers
from torch.nn.utils import parameters_to_vector
from transformers.models.t5.modeling_t5 import T5LayerNorm
from transformers.optimization import Adafactor as TheirAdafactor

from c4forge.model import optimizers
from c4forge.model.config import ARCHITECTURES, SHAPES, Settings
from c4forge.model.data import pad
from c4forge.model.decoding import generate
from c4forge.model.optimizers import Adafactor, ScaledAdamW
from c4forge.model.ranks import Ranks
from c4forge.model.t5 import T5
from c4forge.model.trainer import Trainer
from c4forge.model.vocab import PAD
from c4forge.model.weights import export_model, find_vocabulary, load_model, their_name

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

PROMPTS = [
    "The <extra_id_0> walks in <extra_id_1> park",
    "translate English to German: The house is wonderful, and the garden behind it is larger than it looks.",
    "summarize: " + "The river rose all night, and by morning the lower road was closed to traffic. " * 12,
]
TARGETS = ["<extra_id_0> dog <extra_id_1> the", "Das Haus ist wunderbar.", "the river rose all night " * 30]


@pytest.fixture(scope="module", params=["google-t5/t5-small", "google/flan-t5-small"])
def pair(request):
    # Ours loads first, because it caps a timeout of the hub's client that can also break their downloads.
    ours, vocabulary = load_model(request.param)
    theirs = transformers.T5ForConditionalGeneration.from_pretrained(
        request.param, dtype=torch.float32
    ).eval()
    return ours, vocabulary, theirs, transformers.AutoTokenizer.from_pretrained(request.param)


@pytest.mark.parametrize("rows", [slice(None), slice(2, 3)], ids=["padded", "unpadded"])
@pytest.mark.model_hub
def test_logits_loss_and_gradients(pair, rows, monkeypatch):
    ours, _, theirs, tokenizer = pair
    inputs = tokenizer(PROMPTS[rows], padding=True, return_tensors="pt")
    targets = tokenizer(TARGETS[rows], padding=True, return_tensors="pt")
    labels = targets.input_ids.masked_fill(targets.attention_mask == 0, -100)
    is_real = None if inputs.attention_mask.all() else inputs.attention_mask.bool()
    batch = inputs.input_ids, targets.input_ids, is_real
    with torch.no_grad():
        expected = theirs(**inputs, labels=labels)
        assert (ours.logits(*batch) - expected.logits).abs().max() <= 1e-4
        assert ours(*batch).item() == pytest.approx(expected.loss.item(), abs=1e-4)

    # In fp32, the rounding of PyTorch's cross-entropy alone moves their gradients by over 1e-4 on some
    # CPUs. So the reference is computed in fp64.
    monkeypatch.setattr(T5LayerNorm, "forward", normalize_without_rounding)
    reference = copy.deepcopy(theirs).double()
    reference(**inputs, labels=labels).loss.backward()
    for dtype, tolerance in ((torch.float32, 1e-4), (torch.float64, 1e-10)):
        model = copy.deepcopy(ours).to(dtype)
        model(*batch).backward()
        for name, parameter in model.named_parameters():
            gradient = reference.get_parameter(their_name(name, ours.shape)).grad
            error = (parameter.grad - gradient).abs().max().item()
            assert error <= tolerance, (name, dtype)


def normalize_without_rounding(norm, x):
    """Apply transformers' norm, but without the conversion of its variance to fp32."""
    variance = x.pow(2).mean(-1, keepdim=True)
    return norm.weight * (x * torch.rsqrt(variance + norm.variance_epsilon))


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
    model.encoder.attention_kernel = model.decoder.attention_kernel = "flex"
    assert (model.logits(inputs, inputs[:, :9]) - expected).abs().max() <= 1e-4


@pytest.fixture(scope="module")
def with_triton():
    """Return a function that runs a check on the GPU, or else on the CPU in Triton's interpreter."""
    pytest.importorskip("triton")
    if torch.cuda.is_available():
        # A GPU's kernel multiplies fp32 as TF32.
        yield lambda check, *arguments: check(*arguments, device="cuda", tolerance=2e-2)
        return
    # The interpreter must be chosen before Triton is imported, so it needs a process of its own.
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, initializer=os.putenv, initargs=("TRITON_INTERPRET", "1")) as pool:
        yield lambda check, *arguments: pool.submit(check, *arguments, device="cpu", tolerance=1e-5).result()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_fused_attention_gives_the_same_loss_and_gradients(with_triton, architecture):
    with_triton(check_fused_against_sdpa, architecture)


def test_fused_attention_drops_the_same_weights_forward_and_backward(with_triton):
    with_triton(check_fused_dropout)


def check_fused_against_sdpa(architecture, device, tolerance):
    torch.manual_seed(0)
    changes = {"vocab_size": 128, "heads": 2, "encoder_layers": 1, "decoder_layers": 1}
    shape = dataclasses.replace(SHAPES["1.0"]["tiny"], architecture=architecture, **changes)
    model = T5(shape).to(device)
    # The length is no whole number of tiles, and the padding fills more than one tile.
    inputs = torch.randint(2, 128, (2, 140), device=device)
    targets = inputs[:, :9].clone()
    inputs[1, 5:] = PAD

    def compute_with(kernel):
        for stack in model.stacks:
            stack.attention_kernel = kernel
        loss = model(inputs, targets, inputs != PAD)
        return loss, *torch.autograd.grad(loss, list(model.parameters()))

    for found, expected in zip(compute_with("fused"), compute_with("sdpa"), strict=True):
        assert (found - expected).norm() <= tolerance * expected.norm()


def check_fused_dropout(device, tolerance):
    from c4forge.model.fused_attention import attend_fused

    torch.manual_seed(0)
    qkv = torch.randn(2, 64, 3, 2, 64, device=device) / 4
    # With these values, the output is the weights themselves.
    qkv[:, :, 2] = torch.eye(64)[:, None]
    bias = torch.randn(2, 64, 64, device=device)
    inputs = qkv.requires_grad_(), bias.requires_grad_()
    found = attend_fused(qkv, bias, None, 0.25).transpose(1, 2)
    is_kept = found != 0
    assert is_kept.float().mean().item() == pytest.approx(0.75, abs=0.015)
    assert len(is_kept.flatten(0, 2).unique(dim=0)) == 2 * 2 * 64

    q, k, v = qkv.permute(2, 0, 3, 1, 4)
    expected = ((q @ k.mT + bias).softmax(-1) * is_kept / 0.75) @ v
    d_output = torch.randn_like(found)
    ours = found, *torch.autograd.grad(found, inputs, d_output)
    plain = expected, *torch.autograd.grad(expected, inputs, d_output)
    for one, other in zip(ours, plain, strict=True):
        assert (one - other).norm() <= tolerance * other.norm()


@needs_gpu
@pytest.mark.parametrize(("length", "width"), [(1, 64), (114, 32), (512, 64), (626, 128)])
def test_fused_attention_in_bf16_is_close_to_float64(length, width):
    from c4forge.model.fused_attention import attend_fused

    torch.manual_seed(0)
    qkv = (torch.randn(5, length, 3, 3, width, device="cuda") / 2).bfloat16().requires_grad_()
    bias = torch.randn(3, length, length, device="cuda").bfloat16().float().requires_grad_()
    found = attend_fused(qkv, bias, None, 0.0).transpose(1, 2)
    q, k, v = qkv.double().permute(2, 0, 3, 1, 4)
    expected = (q @ k.mT + bias.double()).softmax(-1) @ v

    d_output = torch.randn_like(found)
    ours = found, *torch.autograd.grad(found, (qkv, bias), d_output)
    plain = expected, *torch.autograd.grad(expected, (qkv, bias), d_output.double())
    for one, other in zip(ours, plain, strict=True):
        # With one key the bias has no gradient, so a relative bound alone would not do.
        assert (one - other).norm() <= 1e-2 * other.norm() + 1e-4


def loss_and_gradients(model, device, inputs, targets, **settings):
    """Return what a trainer on this device computes for a copy of the model."""
    trainer = Trainer(copy.deepcopy(model), Settings(**settings), Ranks(0, 1, torch.device(device)))
    loss = trainer.loss(inputs, targets)
    loss.backward()
    return loss.item(), {name: tensor.grad.cpu() for name, tensor in trainer.model.named_parameters()}


@needs_gpu
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(
    ("attention", "compiled"), [("sdpa", False), ("fused", False), ("fused", True), ("flex", True)]
)
def test_a_gpu_in_bf16_gives_the_cpus_loss_and_gradients(architecture, attention, compiled):
    torch.manual_seed(0)
    torch.compiler.reset()
    # ReLU's gradient jumps where rounding changes a sign, so gated GELU allows a tighter bound.
    model = T5(dataclasses.replace(SHAPES["1.1"]["tiny"], vocab_size=128, architecture=architecture))
    whole = torch.randint(2, 128, (4, 140))
    padded = pad([row[:length].numpy() for row, length in zip(whole, (140, 5, 77, 139), strict=True)])
    for inputs in (whole, padded):
        targets = inputs[:, :30]
        expected_loss, expected = loss_and_gradients(model, "cpu", inputs, targets)
        loss, found = loss_and_gradients(
            model, "cuda", inputs, targets, attention=attention, compile=compiled
        )
        assert loss == pytest.approx(expected_loss, rel=2e-3)
        for name, gradient in expected.items():
            assert (found[name] - gradient).norm() <= 0.05 * gradient.norm(), name


@needs_gpu
@pytest.mark.parametrize("form", SHAPES)
def test_a_gpu_in_bf16_is_as_close_to_float32_as_transformers_is(corpus, tmp_path, form):
    torch.manual_seed(0)
    vocabulary = find_vocabulary(str(corpus.parent / "spiece.model"))
    model = T5(dataclasses.replace(SHAPES[form]["small"], vocab_size=vocabulary.padded_size))
    export_model(model, vocabulary, tmp_path)
    theirs = transformers.T5ForConditionalGeneration.from_pretrained(tmp_path, dropout_rate=0.0).cuda()
    inputs = torch.randint(2, 300, (4, 512))
    targets = torch.randint(2, 300, (4, 114))
    inputs[1, 200:] = PAD

    def their_loss_and_gradient(bf16):
        with torch.autocast("cuda", torch.bfloat16, enabled=bf16):
            loss = theirs(inputs.cuda(), (inputs != PAD).cuda(), labels=targets.cuda()).loss
        tensors = [theirs.get_parameter(their_name(name, model.shape)) for name in gradients]
        return loss.item(), parameters_to_vector(torch.autograd.grad(loss, tensors)).cpu()

    loss, gradients = loss_and_gradients(model, "cuda", inputs, targets)
    expected_loss, expected = their_loss_and_gradient(bf16=False)
    _, rounded = their_loss_and_gradient(bf16=True)
    found = parameters_to_vector(gradients.values())
    assert loss == pytest.approx(expected_loss, rel=2e-3)
    assert (found - expected).norm() <= 1.25 * (rounded - expected).norm()


@needs_gpu
@pytest.mark.parametrize("compiled", [False, True])
def test_a_gpu_drops_the_same_values_when_it_recomputes_a_layer(compiled):
    torch.manual_seed(0)
    torch.compiler.reset()
    model = T5(dataclasses.replace(SHAPES["1.1"]["tiny"], vocab_size=128), dropout=0.3)
    inputs = torch.randint(2, 128, (4, 140))

    def gradient(seed, recomputes):
        torch.manual_seed(seed)
        settings = {"compile": compiled, "checkpoint_activations": recomputes}
        _, gradients = loss_and_gradients(model, "cuda", inputs, inputs[:, :30], **settings)
        return parameters_to_vector(gradients.values())

    expected = gradient(seed=1, recomputes=False)
    assert (gradient(seed=1, recomputes=True) - expected).norm() <= 0.01 * expected.norm()
    assert (gradient(seed=2, recomputes=True) - expected).norm() > 0.1 * expected.norm()


@needs_gpu
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("beams", [1, 3])
def test_a_gpu_generates_what_a_cpu_does(architecture, beams):
    torch.manual_seed(0)
    model = T5(dataclasses.replace(SHAPES["1.1"]["tiny"], vocab_size=128, architecture=architecture)).eval()
    prompts = [torch.randint(2, 128, (length,)).numpy() for length in (40, 3, 17)]
    expected = generate([model], prompts, 12, beams)
    assert generate([model.cuda()], prompts, 12, beams) == expected


@pytest.mark.parametrize("kind", [Adafactor, ScaledAdamW])
def test_updates_in_groups_match_updates_one_by_one(kind, monkeypatch):
    """A GPU updates tensors of one shape together, and each must keep its own scale and state."""

    def train():
        torch.manual_seed(0)
        shapes = [(128, 130)] * 4 + [(9,)] * 2 + [(5, 3)] * 2
        weights = {f"layer.{number}": torch.randn(shape) * number for number, shape in enumerate(shapes)}
        optimizer = kind(weights, Settings(steps=4))
        for step in range(1, 5):
            for number, tensor in enumerate(weights.values()):
                tensor.grad = torch.randn_like(tensor) * step**number
            optimizer.step(step, optimizer.gradient_norm().item(), frozen=("layer.2",))
        return len(optimizer.groups), weights | optimizer.state

    singles, expected = train()
    monkeypatch.setattr(optimizers, "_group_size", lambda _parameter: 3)
    groups, found = train()
    assert (singles, groups) == (8, 4)
    torch.testing.assert_close(found, expected)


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
