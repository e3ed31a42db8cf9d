"""Pretrained speech encoders. Importing the package registers the built-in families.

To add a family, subclass `Encoder` (or `OnnxEncoder`) with a `type_name` and a `model_type`, as
tests/acoustic/neural/test_custom_encoder.py does.
"""

from xenophone.acoustic.neural.encoders.base import Encoder, create_encoder
from xenophone.acoustic.neural.encoders.w2v_bert import W2vBertEncoder
from xenophone.acoustic.neural.encoders.whisper import WhisperEncoder

__all__ = ["Encoder", "W2vBertEncoder", "WhisperEncoder", "create_encoder"]
