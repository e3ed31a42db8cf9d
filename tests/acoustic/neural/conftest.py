"""Small encoders with random weights, saved as transformers publishes them."""

from functools import cache

import numpy as np
import pytest

from xenophone.acoustic.neural.encoders import cache as graph_cache
from xenophone.acoustic.neural.encoders import onnx_encoder
from xenophone.acoustic.neural.encoders.sources import DIRECTORY_VARIABLE


def randomise_weights(model):
    """The default initialisation has zero biases and unit gains, which would hide a missing one."""
    import torch

    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, values in model.named_parameters():
            noise = torch.randn(values.shape, generator=generator)
            if values.ndim == 1:
                values.copy_(0.2 * noise + name.endswith("weight"))
            else:
                values.copy_(noise if "embed" in name else noise / values[0].numel() ** 0.5)
    return model.eval()


@pytest.fixture(scope="session")
def create_whisper():
    from transformers import WhisperConfig, WhisperModel

    def create(band_count=80):
        encoder = {"encoder_layers": 3, "encoder_attention_heads": 2, "encoder_ffn_dim": 96}
        decoder = {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 8, "vocab_size": 8}
        tokens = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 0)
        config = WhisperConfig(d_model=128, num_mel_bins=band_count, **encoder, **decoder, **tokens)
        return randomise_weights(WhisperModel(config))

    return create


@pytest.fixture(scope="session")
def whisper_directory(create_whisper, tmp_path_factory):
    create_whisper().save_pretrained(directory := tmp_path_factory.mktemp("whisper"))
    return directory


@pytest.fixture(scope="session")
def w2v_bert_model():
    from transformers import Wav2Vec2BertConfig, Wav2Vec2BertModel

    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_hidden_layers": 3}
    distances = {"left_max_position_embeddings": 20, "right_max_position_embeddings": 3}
    return randomise_weights(Wav2Vec2BertModel(Wav2Vec2BertConfig(**sizes, **distances)))


@pytest.fixture(scope="session")
def w2v_bert_directory(w2v_bert_model, tmp_path_factory):
    w2v_bert_model.save_pretrained(directory := tmp_path_factory.mktemp("w2v-bert"))
    return directory


@pytest.fixture(scope="session")
def noise():
    """One second at 16 kHz."""
    return np.random.default_rng(0).normal(0, 0.1, 16000).astype(np.float32)


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    """An empty encoder cache, and no loaded session."""
    monkeypatch.delenv(DIRECTORY_VARIABLE, raising=False)
    monkeypatch.setattr(graph_cache, "get_cache_directory", lambda: tmp_path / "cache")
    for name in "_create_session", "_select_gpu_providers":
        monkeypatch.setattr(onnx_encoder, name, cache(getattr(onnx_encoder, name).__wrapped__))
    return tmp_path / "cache"
