"""Writes a Whisper checkpoint in CTranslate2's format. Its own converter would need PyTorch."""

import json
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from tokenizers import Tokenizer

from isogloss.core.arrays import Arrays
from isogloss.frontends.encoder.checkpoint import Checkpoint

TOKENIZER, GENERATION = "tokenizer.json", "generation_config.json"


def convert(checkpoint: Checkpoint, extras: Path, output: Path) -> None:
    """Fill the folder `output` with an int8 model. `extras` has the two files named above."""
    config, generation = checkpoint.config, json.loads((extras / GENERATION).read_bytes())
    sizes = [
        config[f"{x}_{y}"] for x in ("encoder", "decoder") for y in ("layers", "attention_heads")
    ]
    spec = WhisperSpec(*sizes)
    encoder, decoder = checkpoint.weights("encoder"), checkpoint.weights("decoder")
    _set_stack(spec.encoder, encoder)
    _set_linear(spec.encoder.conv1, encoder, "conv1")
    _set_linear(spec.encoder.conv2, encoder, "conv2")
    _set_stack(spec.decoder, decoder)
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = decoder["embed_tokens.weight"]
    spec.decoder.scale_embeddings = 1.0

    tokenizer = Tokenizer.from_file(str(extras / TOKENIZER))
    # Some tokenizers leave out the timestamps, which come last and are never asked for here.
    names = map(tokenizer.id_to_token, range(config["vocab_size"]))
    spec.register_vocabulary([f"<|{i}|>" if x is None else x for i, x in enumerate(names)])
    upper_heads = list(product(range(sizes[2] // 2, sizes[2]), range(sizes[3])))
    spec.config.alignment_heads = generation.get("alignment_heads") or upper_heads
    spec.config.suppress_ids = generation.get("suppress_tokens") or []
    spec.config.suppress_ids_begin = generation.get("begin_suppress_tokens") or []
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(output))
    (output / TOKENIZER).write_bytes((extras / TOKENIZER).read_bytes())


def _set_stack(spec: Any, weights: Arrays) -> None:
    spec.position_encodings.encodings = weights["embed_positions.weight"]
    _set_norm(spec.layer_norm, weights, "layer_norm")
    for number, layer in enumerate(spec.layer):
        prefix = f"layers.{number}."
        _set_attention(layer.self_attention, weights, prefix + "self_attn", ["qkv"])
        if f"{prefix}encoder_attn.q_proj.weight" in weights:
            _set_attention(layer.attention, weights, prefix + "encoder_attn", ["q", "kv"])
        _set_norm(layer.ffn.layer_norm, weights, prefix + "final_layer_norm")
        _set_linear(layer.ffn.linear_0, weights, prefix + "fc1")
        _set_linear(layer.ffn.linear_1, weights, prefix + "fc2")


def _set_attention(spec: Any, weights: Arrays, name: str, groups: list[str]) -> None:
    """Each of `groups` names the projections that CTranslate2 keeps in one matrix."""
    _set_norm(spec.layer_norm, weights, f"{name}_layer_norm")
    for linear, group in zip(spec.linear[:-1], groups, strict=True):
        _set_linear(linear, weights, *(f"{name}.{part}_proj" for part in group))
    _set_linear(spec.linear[-1], weights, f"{name}.out_proj")


def _set_linear(spec: Any, weights: Arrays, *names: str) -> None:
    matrices = [weights[f"{name}.weight"] for name in names]
    zeros = np.zeros(len(matrices[0]), np.float32)  # keys have no bias
    spec.weight = np.concatenate(matrices)
    spec.bias = np.concatenate([weights.get(f"{name}.bias", zeros) for name in names])


def _set_norm(spec: Any, weights: Arrays, name: str) -> None:
    spec.gamma, spec.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]
