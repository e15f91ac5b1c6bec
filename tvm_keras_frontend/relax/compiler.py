"""From a Keras model to a callable."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import tvm
import tvm_ffi
from tvm import relax, tirx
from tvm.target import Target

from .importer import Imported, import_model
from .kernels import cpu_pipeline, host_target
from .kernels.builder import item_size
from .kernels.calls import LARGE_WEIGHT, is_weight
from .runtime import CompiledModel
from .signature import Input, Platform, Signature


def compile(model: Any, shapes: Any = None, target: Any = None) -> CompiledModel:
    """Compile a Keras model for a CPU, with no tuning.

    Args:
        model: A model, or the path of a `.keras` or `.h5` file.
        shapes: The inputs' shapes, batch included, as a list or as a dict by name. A size left as
            None stays free, so that one compiled model serves every value of it.
        target: An LLVM target, such as `{"kind": "llvm", "mcpu": "x86-64-v3"}`. By default, this
            CPU with all its vector instructions.

    Example:
        >>> compiled = compile(model)
        >>> compiled(np.zeros((1, 20, 8), "float32"))
        >>> compiled.save("model.tvm")
    """
    resolved = resolve_target(target)
    return build(import_model(model, shapes), resolved, cpu_pipeline())


def resolve_target(target: Any) -> Target:
    """Return the LLVM target that `target` stands for."""
    resolved = host_target() if target is None else Target(target)
    if resolved.kind.name != "llvm":
        raise ValueError(
            "`compile` makes models for CPUs and needs an LLVM target. For another device, pass "
            f"the module from `from_keras` to `tvm.compile`. Received: target={resolved.kind.name}"
        )
    return resolved


def build(imported: Imported, target: Target, pipeline: tvm.transform.Pass) -> CompiledModel:
    """Lower an imported model with a Relax pipeline and generate its code."""
    with target:
        lowered = pipeline(imported.module)
    lowered["main"], weights = _without_large_weights(lowered["main"])
    executable = tvm.compile(lowered, target, relax_pipeline=None)
    results = imported.module["main"].ret_ty
    signature = Signature(
        tuple(Input(x.name, tuple(x.shape), x.dtype) for x in imported.inputs),
        imported.input_structure,
        imported.output_structure,
        tuple(str(result.dtype) for result in getattr(results, "fields", [results])),
        _returns_fresh_tensors(lowered["main"]),
        Platform.of(target),
        _takes_any_alignment(lowered),
    )
    states = [state.initial for state in imported.states]
    return CompiledModel(executable.mod, signature, states, weights)


def _without_large_weights(main: relax.Function) -> tuple[relax.Function, list[np.ndarray]]:
    """A lowered function that takes its large constants as last arguments, and those arrays."""
    parameters: dict[Any, relax.Var] = {}

    def lift(constant: Any) -> Any:
        if not is_weight(constant) or math.prod(constant.value.shape) < LARGE_WEIGHT:
            return constant
        return parameters.setdefault(constant, relax.Var("weight", constant.ty))

    body = tvm_ffi.structural_map(main.body, (tvm.ir.GenericConst, lift))
    arguments = [*main.params, *parameters.values()]
    function = relax.Function(arguments, body, main.ret_ty, main.is_pure, main.attrs)
    return function, [np.from_dlpack(constant.value) for constant in parameters]


def _takes_any_alignment(lowered: tvm.IRModule) -> bool:
    """Whether no TIR function expects more of a tensor's address than NumPy guarantees."""
    functions = [f for f in lowered.functions.values() if isinstance(f, tirx.PrimFunc)]
    kernels = [f for f in functions if not f.attrs.get("tirx.is_host_func")]
    buffers = [x for f in kernels for x in f.params if isinstance(x.ty, tirx.BufferType)]
    return all(x.data_alignment <= item_size(str(x.dtype)) for x in buffers)


def _returns_fresh_tensors(main: relax.Function) -> bool:
    """Whether a lowered function allocates each of its results, so that none needs a copy."""
    values = {b.var: b.value for block in main.body.blocks for b in block.bindings}

    def origins(expr: Any) -> list[Any]:
        """The variable that allocates each tensor in `expr`, or None where that is not known."""
        if isinstance(expr, relax.Tuple):
            return [origin for field in expr.fields for origin in origins(field)]
        if isinstance(expr, relax.TupleGetItem):
            fields = origins(expr.tuple_value)
            flat = len(fields) == len(expr.tuple_value.ty.fields) and all(
                x is not None for x in fields
            )
            return [fields[expr.index] if flat else None]
        value = values.get(expr) if isinstance(expr, relax.Var) else None
        if not isinstance(value, relax.Call):
            return [None] if value is None else origins(value)
        if getattr(value.op, "global_symbol", None) == "vm.builtin.reshape":
            return origins(value.args[0])
        allocates = value.op.same_as(tvm.ir.Op.get("relax.vm.alloc_tensor"))
        return [expr if allocates else None]

    found = origins(main.body.body)
    return all(origin is not None for origin in found) and len(set(found)) == len(found)
