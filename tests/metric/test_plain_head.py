import numpy as np
import pytest
import torch

from prudent.metric.alignment import ALIGNMENT_COUNT
from prudent.metric.cues import CUE_COUNT, REFERENCE_CUE_COUNT
from prudent.metric.head import Head
from prudent.metric.onnx import PlainHead
from prudent.metric.shapes import Inputs, Shape


@pytest.mark.parametrize(
    "how",
    [
        {"cues": True, "aligned": True, "spread": True},
        {"mix": "sparsemax", "activation": "GELU", "final_activation": "Sigmoid"},
        {"mix": 1, "activation": "ReLU", "reads_score": True},
    ],
)
@torch.no_grad()
def test_numpy_gives_what_torch_gives(how):
    torch.manual_seed(0)
    head = Head(Shape(layers=3, width=8, reference=True, hidden=(7, 6, 5), **how)).eval()
    for name, tensor in head.state_dict().items():
        tensor.add_(torch.rand_like(tensor) * (0.01 if "hidden" in name else 1))
    plain = PlainHead(head.shape, {name: t.numpy() for name, t in head.state_dict().items()})

    def as_arrays(inputs):
        return Inputs(*(None if t is None else t.numpy() for t in inputs))

    cues, aligned = torch.randn(4, CUE_COUNT + REFERENCE_CUE_COUNT), torch.randn(4, ALIGNMENT_COUNT)
    rows = Inputs(*torch.randn(3, 4, 3, 8), cues, torch.randn(4), aligned)
    found = plain.rest(plain.first_layer(as_arrays(rows)), rows.score.numpy())
    assert np.array(found) == pytest.approx(torch.stack(head(rows)).numpy(), abs=1e-4)

    pool = rows._replace(src=rows.src[:1], cues=cues[:, :CUE_COUNT], score=torch.randn(4, 4))
    paired = torch.randn(4, 4, REFERENCE_CUE_COUNT)
    found = plain.matrix(as_arrays(pool), paired.numpy())
    assert np.array(found) == pytest.approx(
        torch.stack(head.matrix(pool, paired)).numpy(), abs=1e-4
    )
