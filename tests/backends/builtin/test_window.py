import gguf
import pytest

from anyport.backends.builtin.window import choose_window, read_facts

GIB = 1 << 30
DENSE = {  # 128 KiB a token
    "context_length": 131_072,
    "block_count": 32,
    "embedding_length": 4096,
    "attention.head_count": 32,
    "attention.head_count_kv": 8,
}
HYBRID = DENSE | {"full_attention_interval": 4}


@pytest.mark.parametrize(
    ("facts", "asked", "memory", "window"),
    [
        (DENSE, None, 64 * GIB, 65_536),
        (DENSE, None, 16 * GIB, 32_768),
        (DENSE, None, GIB, 8_192),
        (HYBRID, None, 8 * GIB, 65_536),
        (DENSE | {"context_length": 2048}, None, GIB, 2048),
        (DENSE, 100_000, GIB, 100_000),
        (DENSE, 1_000_000, 64 * GIB, 131_072),
        ({}, None, 8 * GIB, 65_536),
    ],
)
def test_the_window_suits_agents_the_model_and_the_memory(facts, asked, memory, window):
    assert choose_window(facts, asked, memory) == window


def test_the_header_is_read_past_text_and_lists(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "novel")
    writer.add_tags(["text", "ünïcode"])
    writer.add_rope_freq_base(1e6)
    writer.add_token_scores([0.5, float("-inf"), float("nan")])
    writer.add_head_count_kv([0, 0, 0, 8])
    writer.add_context_length(262_144)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    facts = read_facts(tmp_path / "m.gguf")
    assert (facts["context_length"], facts["attention.head_count_kv"]) == (262_144, 2)
