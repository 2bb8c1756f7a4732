"""SmolLM2's safetensors as a Q8_0 GGUF, for hubs and mirrors that hold no GGUF of it.

Tensors are written one by one, so a conversion needs little memory beyond the largest of them.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np
from numpy.typing import NDArray

Q8 = gguf.GGMLQuantizationType.Q8_0
F32 = gguf.GGMLQuantizationType.F32
ROWS_AT_ONCE = 256  # small enough for the quantiser's arrays to stay in the CPU's cache


class Tensor(NamedTuple):
    name: str
    shape: list[int]
    offset: int  # in the file

    @property
    def kind(self) -> gguf.GGMLQuantizationType:
        return F32 if len(self.shape) == 1 else Q8


def can_convert(folder: Path) -> bool:
    """Whether the config and tokenizer are SmolLM2's kind. Other models would load, and babble."""
    config = _json(folder / "config.json")
    steps = (_json(folder / "tokenizer.json").get("pre_tokenizer") or {}).get("pretokenizers", [])
    return (
        config.get("model_type") == "llama"
        and config.get("torch_dtype", config.get("dtype")) == "bfloat16"
        and not any(map(config.get, ("rope_scaling", "attention_bias", "mlp_bias")))
        and [step["type"] for step in steps] == ["Digits", "ByteLevel"]
    )


def convert(
    folder: Path,
    target: Path,
    name: str,
    track: Callable[[Sequence[Tensor]], Iterable[Tensor]] = iter,
) -> None:
    config = _json(folder / "config.json")
    weights = folder / "model.safetensors"
    tensors = _tensors(weights)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, "llama")
    try:
        writer.add_name(name)
        _describe_network(writer, config)
        _describe_tokenizer(writer, folder)
        for tensor in tensors:
            renamed = names.get_name(tensor.name, try_suffixes=(".weight",))
            if renamed is None:
                raise ValueError(f"the tensor {tensor.name} is unknown")
            size = int(np.prod(gguf.quant_shape_to_byte_shape(tensor.shape, tensor.kind)))
            writer.add_tensor_info(renamed, tensor.shape, np.dtype("f4"), size, tensor.kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in track(tensors):
            writer.write_tensor_data(_converted(weights, tensor, config))
    finally:
        writer.close()


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    added = tokenizer["added_tokens"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = sorted(ids, key=ids.get)
    control = {token["content"] for token in added if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_add_bos_token(False)
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens]
    )
    # The merges, the ids of the special tokens and the chat template.
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def _tensors(weights: Path) -> list[Tensor]:
    with weights.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > weights.stat().st_size:
            raise ValueError("the weights are not a safetensors file")
        index = json.loads(file.read(length))
    index.pop("__metadata__", None)
    if other := {entry["dtype"] for entry in index.values()} - {"BF16"}:
        raise ValueError(f"the weights are {min(other)}, not BF16")
    return [
        Tensor(name, entry["shape"], 8 + length + entry["data_offsets"][0])
        for name, entry in index.items()
    ]


def _converted(weights: Path, tensor: Tensor, config: dict[str, Any]) -> NDArray[Any]:
    count = int(np.prod(tensor.shape))
    values = np.fromfile(weights, "<u2", count, offset=tensor.offset).reshape(tensor.shape)
    if tensor.kind is F32:
        return _widened(values)
    if tensor.name.endswith("q_proj.weight"):
        values = _interleaved(values, config["num_attention_heads"])
    elif tensor.name.endswith("k_proj.weight"):
        values = _interleaved(values, config["num_key_value_heads"])
    slices = (values[row : row + ROWS_AT_ONCE] for row in range(0, len(values), ROWS_AT_ONCE))
    return np.concatenate([gguf.quantize(_widened(rows), Q8) for rows in slices])


def _widened(bfloat16: NDArray[Any]) -> NDArray[Any]:
    bits: NDArray[Any] = bfloat16.astype(np.uint32) << 16
    return bits.view(np.float32)


def _interleaved(rows: NDArray[Any], heads: int) -> NDArray[Any]:
    """Transformers keeps the two halves of each head's rotary pairs apart; llama.cpp does not."""
    return rows.reshape(heads, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())
