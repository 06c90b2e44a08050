"""Rewrite SmolLM2's safetensors as the GGUF file that llama.cpp reads: to_gguf.py FOLDER OUT."""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 - teaches numpy the bfloat16 in which the weights are stored
import numpy as np
from safetensors.numpy import load_file

folder, out = map(Path, sys.argv[1:])
config = json.loads((folder / "config.json").read_bytes())
layers, heads, shared_heads = (config[f"num_{n}"] for n in ("hidden_layers", "attention_heads", "key_value_heads"))

writer = gguf.GGUFWriter(out, "llama")
writer.add_block_count(layers)
writer.add_head_count(heads)
writer.add_head_count_kv(shared_heads)
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(float(config["rope_theta"]))

tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
ids, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
tokens = sorted(ids, key=ids.get)
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
for name, stored in load_file(folder / "model.safetensors").items():
    weights = stored.astype(np.float16 if stored.ndim > 1 else np.float32)
    # Rotary embeddings pair a head's two halves in the published weights, and neighbours in llama.cpp.
    if count := {"q_proj": heads, "k_proj": shared_heads}.get(name.split(".")[-2]):
        weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
    writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weights)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
