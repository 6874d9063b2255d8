"""The shapes of the models, and the settings of a run."""

import dataclasses
import math
from typing import Any

from .errors import UsageError


@dataclasses.dataclass(frozen=True)
class Shape:
    width: int
    hidden_width: int
    heads: int
    head_width: int
    encoder_layers: int
    decoder_layers: int
    vocab_size: int = 32_128
    # T5 1.1 has gated GELU, and an output layer of its own.
    is_gated: bool = False
    is_tied: bool = True
    buckets: int = 32
    max_offset: int = 128
    epsilon: float = 1e-6
    architecture: str = "encoder-decoder"
    adapter_width: int = 0

    @property
    def has_encoder(self) -> bool:
        return self.architecture in ("encoder-decoder", "shared")


def _shape(
    width: int, hidden_width: int, heads: int, head_width: int, layers: int, new: bool = False
) -> Shape:
    return Shape(width, hidden_width, heads, head_width, layers, layers, is_gated=new, is_tied=not new)


SHAPES = {
    "1.0": {
        "tiny": _shape(128, 512, 4, 32, 3),
        "small": _shape(512, 2048, 8, 64, 6),
        "base": _shape(768, 3072, 12, 64, 12),
        "large": _shape(1024, 4096, 16, 64, 24),
        "3b": _shape(1024, 16384, 32, 128, 24),
        "11b": _shape(1024, 65536, 128, 128, 24),
    },
    "1.1": {
        "tiny": _shape(128, 352, 4, 32, 3, new=True),
        "small": _shape(512, 1024, 6, 64, 8, new=True),
        "base": _shape(768, 2048, 12, 64, 12, new=True),
        "large": _shape(1024, 2816, 16, 64, 24, new=True),
        "3b": _shape(2048, 5120, 32, 64, 24, new=True),
        "11b": _shape(4096, 10240, 64, 64, 24, new=True),
    },
}


ARCHITECTURES = ("encoder-decoder", "shared", "decoder-only", "prefix-lm")
ATTENTION_KERNELS = ("sdpa", "fused", "flex")
OBJECTIVES = (
    *("spans", "iid", "drop", "bert", "mass", "mass-fragment", "deshuffle", "prefix-lm", "lm"),
    *("bart", "bart-mask", "bart-delete", "bart-infill", "bart-permute", "bart-rotate"),
)
# A model that is trained further brings these.
OF_THE_MODEL = ("size", "form", "architecture", "vocab")
OF_TASKS = ("mixing", "cap", "temperature", "target_length")


def _setting(default: object, about: str, *choices: str, free: bool = False) -> Any:
    """A free setting may differ when a run resumes."""
    return dataclasses.field(default=default, metadata={"about": about, "choices": choices, "free": free})


@dataclasses.dataclass(frozen=True)
class Settings:
    """Each is a flag of `pretrain`, `finetune` and `compare`."""

    steps: int = _setting(1000, "optimizer steps in all", free=True)
    size: str = _setting("tiny", "the model's size", *SHAPES["1.0"])
    form: str = _setting("1.0", "the original T5, or 1.1 with gated GELU and untied embeddings", *SHAPES)
    architecture: str = _setting("encoder-decoder", "the stacks and their masks", *ARCHITECTURES)
    init: str = _setting("", "a run, an exported folder or a Hugging Face name to go on from")
    vocab: str = _setting("google-t5/t5-small", "a SentencePiece file, or a model that has one")
    batch_size: int = _setting(32, "examples a step, over all ranks")
    input_length: int = _setting(512, "tokens of each input; a task's longer ones are cut")
    target_length: int = _setting(256, "the same for a task's targets")
    objective: str = _setting("spans", "what is learnt from unlabelled text", *OBJECTIVES)
    noise_rate: float = _setting(0.15, "the share of tokens that is corrupted")
    mean_span: float = _setting(3.0, "the mean length of a corrupted span")
    language_temperature: float = _setting(3.33, "1 draws languages by their size; higher evens them out")
    limit_tokens: int = _setting(0, "repeat a slice of the corpus that has so many tokens; 0 is all")
    mixing: str = _setting(
        "proportional", "the shares of tasks and text", "proportional", "temperature", "equal"
    )
    cap: int = _setting(2**21, "K: no task or corpus counts as more examples than this")
    temperature: float = _setting(2.0, "T, for --mixing temperature")
    method: str = _setting("full", "which weights learn", "full", "adapters", "unfreeze")
    adapter_width: int = _setting(64, "the inner width of each adapter")
    optimizer: str = _setting("adamw", "RMS-scaled AdamW with cosine decay, or T5's", "adamw", "adafactor")
    learning_rate: float = _setting(0.01, "the peak rate, relative to each tensor's RMS")
    warmup: int = _setting(-1, "warm-up steps; -1 is a tenth of the steps, up to 10,000")
    dropout: float = _setting(0.0, "the rate of dropout")
    seed: int = _setting(0, "decides the weights, the order of the data and the masks")
    accumulation: int = _setting(1, "parts into which each rank divides a step's batch", free=True)
    precision: str = _setting("auto", "auto is bf16 on a GPU that has it", "auto", "bf16", "fp32", free=True)
    attention: str = _setting("sdpa", "the GPU's attention kernel", *ATTENTION_KERNELS, free=True)
    compile: bool = _setting(False, "use torch.compile", free=True)
    fsdp: bool = _setting(False, "under torchrun, shard the model instead of copying it", free=True)
    checkpoint_activations: bool = _setting(False, "recompute each layer to save memory", free=True)
    loader_workers: int = _setting(-1, "processes that load data; -1 is 2 on a GPU, else 0", free=True)
    validate_every: int = _setting(250, "steps between validations", free=True)
    save_every: int = _setting(500, "steps between checkpoints", free=True)

    def __post_init__(self) -> None:
        least = {
            "warmup": -1,
            "loader_workers": -1,
            "seed": 0,
            "limit_tokens": 0,
            "dropout": 0,
            "mean_span": 1,
            "input_length": 4,
        }
        for field in dataclasses.fields(self):
            value, choices, flag = getattr(self, field.name), field.metadata["choices"], flag_of(field.name)
            if choices and value not in choices:
                raise UsageError(f"{flag} takes {', '.join(choices)}, not {value!r}.")
            lowest = least.get(field.name, 1 if field.type is int else 1e-12)
            if field.type in (int, float) and not lowest <= value < math.inf:
                raise UsageError(f"{flag} must be {lowest:g} or more, not {value}.")
        if self.dropout >= 1 or self.noise_rate >= 1:
            raise UsageError("--dropout and --noise-rate are shares, and must be below 1.")
        if self.method != "full" and not self.init:
            raise UsageError(f"--method {self.method} adapts a trained model. Name one with --init.")
        if self.attention == "flex" and self.dropout:
            raise UsageError("FlexAttention has no dropout. Use --attention sdpa, or --dropout 0.")

    @property
    def warmup_steps(self) -> int:
        return max(1, min(self.steps // 10, 10_000) if self.warmup < 0 else self.warmup)


PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "size": "base",
        "steps": 2**19,
        "batch_size": 128,
        "input_length": 512,
        "dropout": 0.1,
        "warmup": 10_000,
        "optimizer": "adafactor",
        "validate_every": 5000,
        "save_every": 5000,
    }
}
FINETUNING: dict[str, Any] = {"learning_rate": 0.001, "dropout": 0.1, "validate_every": 100}
_NOISE_RATES = {"bart": 0.3, "bart-infill": 0.3, "mass-fragment": 0.5}


def make_settings(preset: str | None = None, **given: Any) -> Settings:
    """What is given wins over the preset, and that over the defaults for the size."""
    chosen = (PRESETS[preset] if preset else {}) | given
    if given.get("init") and (clash := given.keys() & OF_THE_MODEL):
        raise UsageError(f"--init brings its own model and vocabulary. Leave out {flag_of(min(clash))}.")
    if "temperature" in given:
        chosen.setdefault("mixing", "temperature")
    chosen.setdefault("noise_rate", _NOISE_RATES.get(chosen.get("objective", ""), Settings.noise_rate))
    size = "" if chosen.get("init") else chosen.get("size", "tiny")
    # A laptop learns faster from many short examples, and the largest models fit no other way.
    by_size: dict[str, Any] = {"input_length": 128} if size == "tiny" else {}
    by_size |= {"fsdp": True, "checkpoint_activations": True} if size in ("3b", "11b") else {}
    return Settings(**by_size | chosen)


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"
