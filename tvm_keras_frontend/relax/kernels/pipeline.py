"""The Relax pipeline for CPUs."""

from __future__ import annotations

import tvm
from tvm import relax
from tvm.target import Target

from .general import schedule_the_rest
from .linking import link
from .lowering import use_kernels
from .machine import Machine
from .memory import round_up_allocations
from .recurrent import use_recurrent_kernels
from .subroutines import hide_subroutines


def _run(mod: tvm.IRModule, *passes: str) -> tvm.IRModule:
    for name in passes:
        mod = getattr(relax.transform, name)()(mod)
    return mod


def cpu_pipeline(machine: Machine | None = None) -> tvm.transform.Pass:
    """The passes that make a Relax module fast on a CPU, with no tuning.

    Args:
        machine: the vector unit to tile for. By default, that of the target being compiled for.

    Example:
        tvm.compile(from_keras(model), host_target(), relax_pipeline=cpu_pipeline())
    """

    def run(mod: tvm.IRModule, _context: tvm.transform.PassContext) -> tvm.IRModule:
        cpu = machine or Machine.of(Target.current(allow_none=True) or Target("llvm"))
        mod = use_recurrent_kernels(mod, cpu)
        mod = _run(mod, "DeadCodeElimination", "ToNonDataflow", "CanonicalizeBindings")
        mod = use_kernels(mod, cpu)
        mod = relax.backend.DispatchSortScan()(relax.backend.DispatchSampling()(mod))
        # The virtual machine reshapes without copying.
        mod = relax.transform.LegalizeOps(skip_ops=["relax.reshape"])(mod)
        mod = link(schedule_the_rest(mod, cpu))
        mod = _run(mod, "RemovePurityChecking", "CallTIRRewrite", "StaticPlanBlockMemory")
        mod = round_up_allocations(_run(mod, "LowerAllocTensor"))
        mod = _run(mod, "KillAfterLastUse", "LowerRuntimeBuiltin", "ComputePrimValue")
        return hide_subroutines(_run(mod, "VMShapeLower", "AttachGlobalSymbol"))

    return tvm.transform.module_pass(run, opt_level=0, name="KerasCPUPipeline")
