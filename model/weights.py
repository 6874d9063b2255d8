"""Loads a model from a run, an exported folder or Hugging Face, and exports one in that hub's layout."""

import json
import os
import re
from pathlib import Path
from typing import Any

import safetensors
import torch
from safetensors.torch import save_file

from . import vocab
from .config import Shape
from .errors import UsageError
from .run_folder import RunFolder
from .t5 import T5
from .tokenizer_file import describe_tokenizer
from .vocab import EOS, PAD, SENTINELS, Vocabulary, read_vocabulary

_THEIR_FIELDS = {
    "width": "d_model",
    "hidden_width": "d_ff",
    "heads": "num_heads",
    "head_width": "d_kv",
    "encoder_layers": "num_layers",
    "decoder_layers": "num_decoder_layers",
    "vocab_size": "vocab_size",
    "buckets": "relative_attention_num_buckets",
    "max_offset": "relative_attention_max_distance",
    "epsilon": "layer_norm_epsilon",
}
_EXPORTED = ("model.safetensors", vocab.FILE, "tokenizer.json", "tokenizer_config.json", "config.json")
# The system takes a timeout as milliseconds in a 32-bit integer, which holds a little over 24 days.
_LONGEST_TIMEOUT_SECONDS = 24 * 24 * 60 * 60


def find_vocabulary(name: str) -> Vocabulary:
    path = Path(name).expanduser()
    return read_vocabulary(path if path.is_file() else _folder_with(name, vocab.FILE) / vocab.FILE)


def load_model(name: str, dropout: float = 0.0, newest: bool = False) -> tuple[T5, Vocabulary]:
    """The model is in evaluation mode, on the CPU. Of a run's checkpoints it is the best or the newest."""
    folder = _folder_with(name, vocab.FILE, "config.json", "model*.safetensors")
    run = RunFolder(folder)
    if run.exists and not run.checkpoints():
        raise UsageError(f"The run in {folder} has no checkpoint yet.")
    with torch.device("meta"):
        model = T5(run.shape() if run.exists else _read_shape(folder), dropout)
    tensors = {name: tensor.data for name, tensor in model.to_empty(device="cpu").named_parameters()}
    if run.exists:
        run.restore({"model": tensors}, run.checkpoints()[-1] if newest else run.best())
    else:
        _read_tensors(folder, {their_name(ours, model.shape): tensor for ours, tensor in tensors.items()})
    return model.eval(), read_vocabulary(folder / vocab.FILE)


def load_ensemble(names: list[str]) -> tuple[list[T5], Vocabulary]:
    """On the GPU, if there is one."""
    models, vocabularies = zip(*map(load_model, names), strict=True)
    for name, model, vocabulary in zip(names, models, vocabularies, strict=True):
        if (vocabulary.model, model.shape.vocab_size) != (vocabularies[0].model, models[0].shape.vocab_size):
            raise UsageError(f"An ensemble needs one vocabulary, and those of {names[0]} and {name} differ.")
    return [model.to("cuda" if torch.cuda.is_available() else "cpu") for model in models], vocabularies[0]


def export_model(model: T5, vocabulary: Vocabulary, folder: Path) -> None:
    if taken := [name for name in _EXPORTED if (folder / name).exists()]:
        raise UsageError(f"{folder / taken[0]} exists. Export into a new folder.")
    shape = model.shape
    if shape.adapter_width or not shape.has_encoder:
        raise UsageError(
            "The T5 of transformers has an encoder and no adapters, so this model cannot be exported."
        )
    config = {theirs: getattr(shape, ours) for ours, theirs in _THEIR_FIELDS.items()} | {
        "architectures": ["T5ForConditionalGeneration"],
        "model_type": "t5",
        "is_encoder_decoder": True,
        "feed_forward_proj": "gated-gelu" if shape.is_gated else "relu",
        "tie_word_embeddings": shape.is_tied,
        "decoder_start_token_id": PAD,
        "pad_token_id": PAD,
        "eos_token_id": EOS,
    }
    tokenizer = {"tokenizer_class": "T5Tokenizer", "extra_ids": SENTINELS, "legacy": True}
    folder.mkdir(parents=True, exist_ok=True)
    tensors = {their_name(name, shape): tensor.clone() for name, tensor in model.state_dict().items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    (folder / vocab.FILE).write_bytes(vocabulary.model)
    (folder / "tokenizer.json").write_text(json.dumps(describe_tokenizer(vocabulary)))
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer, indent=1))
    (folder / "config.json").write_text(json.dumps(config, indent=1))


def their_name(name: str, shape: Shape) -> str:
    """What `transformers` calls one of our tensors."""
    stack, *rest = name.split(".")
    if stack in ("embedding", "head"):
        return "shared.weight" if stack == "embedding" else "lm_head.weight"
    if rest[0] == "positions":
        return f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
    if rest[0] == "norm":
        return f"{stack}.final_layer_norm.weight"
    _, layer, part, *matrix, _ = rest
    sublayers = {"attention": "0.SelfAttention", "cross": "1.EncDecAttention"}
    sublayer = sublayers.get(part.removesuffix("_norm"), f"{1 + (stack == 'decoder')}.DenseReluDense")
    matrices = {"gate": "wi_0", "up": "wi_1" if shape.is_gated else "wi", "down": "wo"}
    inner = f"{sublayer}.{matrices.get(matrix[0], matrix[0])}" if matrix else f"{sublayer[0]}.layer_norm"
    return f"{stack}.block.{layer}.layer.{inner}.weight"


def _folder_with(name: str, *patterns: str) -> Path:
    folder = Path(name).expanduser()
    if not folder.is_dir():
        # Only a name of the hub's form goes there, so that a mistyped path is not sent anywhere.
        if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) or os.path.exists(name.partition("/")[0]):
            raise UsageError(f"{name} is no folder, and no Hugging Face name such as google-t5/t5-small.")
        folder = _download(name, list(patterns))
    if not (folder / vocab.FILE).is_file():
        raise UsageError(f"{name} holds no T5 model: it has no {vocab.FILE}.")
    return folder


def _download(name: str, patterns: list[str]) -> Path:
    """Return the cached folder of a model on Hugging Face, with the files that match the patterns."""
    from huggingface_hub import constants, snapshot_download

    # Mirrors advise HF_HUB_ETAG_TIMEOUT=1500000000, which overflows when the client opens a connection.
    # That setting overrides the `etag_timeout` argument, so the setting itself has to be capped.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT_SECONDS)
    try:
        return Path(snapshot_download(name, allow_patterns=patterns))
    except Exception as error:
        raise UsageError(f"Cannot get {name} from Hugging Face: {str(error).splitlines()[0]}") from None


def _read_shape(folder: Path) -> Shape:
    try:
        config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        kind = config.get("feed_forward_proj", "relu")
        if config["model_type"] != "t5" or kind not in ("relu", "gated-gelu"):
            raise UsageError(f"{folder} holds a {config['model_type']} model with {kind}, not T5 or T5 1.1.")
        config["num_decoder_layers"] = config.get("num_decoder_layers") or config["num_layers"]
        # Later versions of transformers always say "tied", and tell 1.1 by its scaling.
        is_tied = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
        fields = {ours: config[theirs] for ours, theirs in _THEIR_FIELDS.items() if theirs in config}
        return Shape(**fields, is_gated=kind == "gated-gelu", is_tied=is_tied)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{folder}/config.json describes no T5 model: {error!r}.") from None


def _read_tensors(folder: Path, missing: dict[str, torch.Tensor]) -> None:
    try:
        for path in sorted(folder.glob("model*.safetensors")):
            with safetensors.safe_open(path, "pt") as file:
                for name in missing.keys() & file.keys():
                    missing.pop(name).copy_(file.get_tensor(name))
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise UsageError(f"Cannot read the weights in {folder}: {error}") from None
    if missing:
        raise UsageError(
            f"{folder} has no safetensors weights for {next(iter(missing))}. Pickles are not loaded."
        )
