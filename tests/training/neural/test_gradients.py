"""The numpy inference and gradient code, compared with PyTorch."""

import numpy as np
import pytest
import torch

from xenophone.training.neural.ctc import compute_ctc_occupancies
from xenophone.training.neural.fitting import HeadParameters, compute_gradient
from xenophone.training.neural.network import HeadNetwork, to_array
from xenophone.training.neural.settings import HeadSettings


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = HeadNetwork(12, 5, HeadSettings(width=8, inner=16, blocks=4)).eval()
    torch.nn.init.normal_(network.feature_vectors)
    return network.half().float()  # rounded to the stored precision


def pack_clips(*clips):
    gap = np.zeros((3, clips[0].shape[1]), np.float32)
    frames = torch.from_numpy(np.vstack([array for clip in clips for array in (clip, gap)]))
    return frames, frames.any(dim=1, keepdim=True).float()


def test_exported_conv_stack_matches_network_on_packed_batch(network):
    rng = np.random.default_rng(0)
    mean, deviation = rng.normal(size=12).astype("f4"), rng.uniform(0.5, 2, 12).astype("f4")
    clips = [rng.normal(size=(frames, 12)).astype("f4") for frames in (20, 2, 9)]
    frames, frame_mask = pack_clips(*((clip - mean) / deviation for clip in clips))
    actual = np.vstack([network.export_conv_stack(mean, deviation).compute_hidden(clip) for clip in clips])
    np.testing.assert_allclose(actual, to_array(network(frames, frame_mask)[frame_mask[:, 0] > 0]), atol=0.01)


@pytest.mark.parametrize("labels", [[1, 2, 2, 4, 1], [3], []])
def test_loss_and_gradient_match_pytorch(network, labels):
    rng = np.random.default_rng(1)
    clip, priors, vectors = (
        rng.normal(size=(15, 12)).astype("f4"),
        rng.normal(size=5).astype("f4"),
        network.feature_vectors,
    )
    scores = network(*pack_clips(clip))[:15] @ vectors[:, :-1].T + vectors[:, -1] + torch.from_numpy(priors)
    expected = torch.nn.functional.ctc_loss(
        scores.log_softmax(1), torch.tensor(labels, dtype=int), (15,), (len(labels),), reduction="sum"
    )
    expected.backward()
    conv_stack = network.export_conv_stack(np.zeros(12, "f4"), np.ones(12, "f4")).cast_weights(np.float32)
    parameters = HeadParameters(
        conv_stack.up_projections, conv_stack.bias, conv_stack.down_projections, to_array(vectors)
    )
    loss, actual = compute_gradient(
        parameters, conv_stack.dilations, conv_stack.project_input(clip), np.array(labels, int), priors, 0, rng
    )
    assert loss == pytest.approx(expected.item(), rel=1e-4)
    np.testing.assert_allclose(actual.vectors, vectors.grad, atol=1e-3)
    for block, (up_projection, down_projection) in enumerate(
        zip(network.up_projections, network.down_projections, strict=True)
    ):
        np.testing.assert_allclose(actual.up_projections[block].T, up_projection.weight.grad, atol=1e-3)
        np.testing.assert_allclose(actual.up_biases[block], up_projection.bias.grad, atol=1e-3)
        np.testing.assert_allclose(actual.down_projections[block].T, down_projection.weight.grad, atol=1e-3)


def test_transcript_too_long_for_clip_has_zero_gradient():
    posteriors = np.full((2, 3), 1 / 3)
    loss, occupancies = compute_ctc_occupancies(posteriors, np.array([1, 1]))
    assert loss == np.inf and np.array_equal(occupancies, posteriors)
