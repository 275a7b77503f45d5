import pytest
import torch

from prudent.models.pytorch import hub


@pytest.fixture
def layers(monkeypatch):
    monkeypatch.setattr(
        hub, "_most_rows_for_onednn", lambda: 30 * torch.backends.mkldnn.is_available()
    )
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(24, 40), torch.nn.Linear(40, 3, bias=False))
    hub.speed_up_linear_layers(network)
    return network


def by_hand(layers, inputs):
    first, second = layers
    return (inputs.double() @ first.weight.double().T + first.bias) @ second.weight.double().T


@pytest.mark.parametrize("shape", [(24,), (1, 24), (0, 24), (5, 7, 24), (2, 3, 4, 24)])
def test_the_products_are_those_of_plain_arithmetic(layers, shape):
    inputs = torch.randn(*shape, 2)[..., 0]  # not contiguous
    with torch.inference_mode():
        assert torch.allclose(layers(inputs).double(), by_hand(layers, inputs), atol=1e-5)


def test_gradients_and_half_precision_are_left_to_torch(layers):
    inputs = torch.randn(5, 24)
    found, expected = (
        torch.autograd.grad(outputs.sum(), layers[0].weight)[0]
        for outputs in (layers(inputs), by_hand(layers, inputs))
    )
    assert torch.allclose(found, expected, atol=1e-5)
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        assert layers(inputs).dtype == torch.bfloat16


def test_a_changed_weight_is_used_at_once(layers):
    inputs = torch.randn(5, 24)
    with torch.no_grad():
        before = layers(inputs)
        layers[1].weight *= 2
        assert torch.allclose(layers(inputs), 2 * before, atol=1e-5)
