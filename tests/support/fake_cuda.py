"""CUDA graphs on a CPU. As on a GPU, a replay repeats the recorded operations on the same memory,
and runs none of the Python around them."""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

from prudent.models.pytorch import hub, kernels


class Graph(TorchDispatchMode):
    recording = None

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.operations.append((func, args, kwargs or {}, result := func(*args, **kwargs or {})))
        return result

    def replay(self):
        for func, args, kwargs, result in self.operations:
            for old, new in zip(*map(tree_leaves, (result, func(*args, **kwargs))), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)

    def pool(self):
        return (0, 1)


@contextmanager
def recording(graph, pool=None, stream=None, capture_error_mode="global"):
    Graph.recording = graph
    try:
        with graph:
            yield
    finally:
        Graph.recording = None


def install(monkeypatch):
    """Give the CPU to the decoder for CUDA, with its kernels in Triton's interpreter."""
    stream, attend = SimpleNamespace(wait_stream=lambda _: None), kernels.attend

    def recorded(*args):
        if Graph.recording is None:
            return attend(*args)
        with _disable_current_modes():  # recording computes nothing
            result = args[0].new_full((args[0].shape[1], len(args[0]), args[2].shape[2]), torch.nan)
        Graph.recording.operations.append((attend, args, {}, result))
        return result

    fakes = {"CUDAGraph": Graph, "graph": recording, "stream": nullcontext}
    fakes |= {"Stream": lambda _: stream, "current_stream": lambda: stream, "current_device": int}
    for name, fake in fakes.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    monkeypatch.setattr(kernels, "attend", recorded)
    monkeypatch.setattr(hub, "wants_kernels", lambda _: True)
    monkeypatch.setattr(torch, "compile", lambda forward, dynamic: forward)
