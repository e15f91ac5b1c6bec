"""What the kernels need to know about the CPU that they are generated for."""

from __future__ import annotations

from dataclasses import dataclass, replace

from tvm.target import Target, codegen

LINE = 16
"""float32 values in a cache line."""


@dataclass(frozen=True)
class Machine:
    """Vector unit and caches. Tile sizes follow from these; results do not depend on them."""

    lanes: int
    """float32 values in one vector register."""
    registers: int
    """Number of vector registers."""
    l1: int = 32 << 10
    l2: int = 512 << 10
    halves: bool = False
    """Whether the units take a vector in two halves, so that half a vector costs half as much."""

    def for_dtype(self, dtype: str) -> Machine:
        """The machine as a kernel in `dtype` sees it, if it takes each element for a float32."""
        if dtype != "float64":
            return self
        return replace(self, lanes=max(self.lanes // 2, 1), l1=self.l1 // 2, l2=self.l2 // 2)

    @classmethod
    def of(cls, target: Target) -> Machine:
        """Describe an LLVM target."""
        if target.kind.name != "llvm":
            raise ValueError(f"The CPU kernels need an LLVM target. Received: target={target}")
        # Not llvm_get_vector_width, which answers 512 bits for CPUs that have only AVX2.
        if codegen.target_has_features("avx512f", target):
            return cls(
                lanes=16, registers=32, l2=1 << 20, halves=target.attrs.get("mcpu") == "znver4"
            )
        if codegen.target_has_features("avx", target):
            return cls(lanes=8, registers=16)
        triple = str(target.attrs.get("mtriple") or codegen.llvm_get_system_triple())
        return cls(lanes=4, registers=32 if triple.startswith(("aarch64", "arm64")) else 16)


def host_target() -> Target:
    """The target for this CPU, with all its vector instructions."""
    return Target({"kind": "llvm", "mcpu": codegen.llvm_get_system_cpu()})
