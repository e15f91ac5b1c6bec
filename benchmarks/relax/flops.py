"""The arithmetic of a model, for its share of the core's peak."""

from __future__ import annotations

import math
from typing import Any

from tvm import relax

from tvm_keras_frontend.relax.tags import RECURRENCE, Recurrence


def count_flops(module: Any) -> int:
    """Two for each multiply-add of a module's products, computed directly. Shapes must be fixed.

    Products in a loop other than that of an LSTM, GRU or SimpleRNN are not counted.
    """
    values = [binding.value for block in module["main"].body.blocks for binding in block.bindings]
    return 2 * sum(_multiply_adds(module, x) for x in values if isinstance(x, relax.Call))


def _shape(tensor: Any) -> list[int]:
    return [int(size) for size in tensor.ty.shape.values]


def _size(tensor: Any) -> int:
    return math.prod(_shape(tensor))


def _multiply_adds(module: Any, call: Any) -> int:
    if isinstance(call.op, relax.GlobalVar):
        if not (tag := module[call.op].attrs.get(RECURRENCE)):
            return 0
        roles = zip(Recurrence.loads(str(tag)).arguments, call.args)
        weights = sum(_size(x) for role, x in roles if role.endswith("kernel"))
        return math.prod(_shape(call.args[0])[:2]) * weights
    if call.op.name == "relax.matmul":
        return _size(call) * _shape(call.args[0])[-1]
    if call.op.name.startswith("relax.nn.conv"):
        pixels = call.args[0] if call.op.name.endswith("transpose") else call
        channels = _shape(pixels)[str(call.attrs.data_layout).index("C")]
        return _size(pixels) // channels * _size(call.args[1])
    return 0
