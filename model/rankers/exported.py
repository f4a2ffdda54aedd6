"""A part of a network, run by ONNX Runtime, whose cost for each call is a fraction of PyTorch's.

It is traced from the very module that was trained, each time it is loaded. The exporter that traces
does so in under a second, and is one reason why PyTorch is pinned.
"""

import io
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import nn

_OPSET = 20
_exporting = threading.Lock()  # The exporter's state is global.


def _index_add(graph: Any, total: Any, axis: Any, index: Any, rows: Any, factor: Any) -> Any:
    """Along the first axis. The exporter's own would keep just one of the rows of each index."""
    column = graph.op("Unsqueeze", index, graph.op("Constant", value_t=torch.tensor([1])))
    return graph.op("ScatterND", total, column, rows, reduction_s="add")


class _Call(nn.Module):
    """The exporter takes only a module."""

    def __init__(self, network: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.forward = network, function


class Exported:
    def __init__(
        self, network: nn.Module, function: Callable[..., Any], example: Sequence[np.ndarray]
    ) -> None:
        """`function` calls the network on tensors like the `example`, whose sizes may vary."""
        names = [f"input {number}" for number in range(len(example))]
        axes = {
            name: {axis: f"{name} {axis}" for axis in range(array.ndim)}
            for name, array in zip(names, example, strict=True)
        }
        with _exporting, warnings.catch_warnings(action="ignore"), torch.inference_mode(False):
            torch.onnx.register_custom_op_symbolic("aten::index_add", _index_add, _OPSET)
            torch.onnx.export(
                _Call(network, function).eval(),
                tuple(map(torch.from_numpy, example)),
                graph := io.BytesIO(),  # type: ignore[arg-type]
                dynamo=False,
                input_names=names,
                dynamic_axes=axes,
                opset_version=_OPSET,
                custom_opsets={"ai.onnx.ml": 2},
                autograd_inlining=False,
            )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_mem_pattern = 1, False
        options.log_severity_level = 3  # errors
        self._session = onnxruntime.InferenceSession(graph.getvalue(), options)
        self._used = [(each.name, names.index(each.name)) for each in self._session.get_inputs()]

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {name: arguments[at] for name, at in self._used})
