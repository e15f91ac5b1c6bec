"""The CPU pipeline as a whole: targets, threads, memory and control flow."""

import re

import numpy as np
import pytest
import tvm
from tvm import relax, te
from tvm.relax import op
from tvm.target import Target

from tvm_keras_frontend.relax.kernels import Machine, cpu_pipeline, host_target

from .kernel_tools import assert_close, convolve, module, normal, runner

pytestmark = pytest.mark.patched_only
X86, ARM = "x86_64-linux-gnu", "aarch64-linux-gnu"
WEIGHTS = [normal(3, 3, 32, 32) / 16, normal(3, 3, 1, 32), normal(32, 70)]


def network(x):
    """A Winograd and a depthwise convolution, a product and a softmax."""
    layouts = {"data_layout": "NHWC", "kernel_layout": "HWIO"}
    full, depthwise, dense = map(relax.const, WEIGHTS)
    x = op.tanh(op.nn.conv2d(x, full, padding=1, **layouts))
    x = op.nn.conv2d(x, depthwise, groups=32, **layouts)
    return op.nn.softmax(op.matmul(x, dense))


@pytest.mark.parametrize(
    ("options", "machine", "instruction"),
    [
        ({"mtriple": X86, "mcpu": "skylake-avx512"}, (16, 32), r"vfmadd\w+ps\s.*%zmm2\d"),
        ({"mtriple": ARM, "mcpu": "neoverse-n1"}, (4, 32), r"fmla\s+v2\d\.4s"),
        pytest.param({"mtriple": X86}, (4, 16), r"mulps\s+%xmm", marks=pytest.mark.slow),
    ],
    ids=["avx512", "neon", "sse2"],
)
def test_other_targets_compile_to_their_vector_instructions(options, machine, instruction):
    target = Target({"kind": "llvm", **options})
    assert (Machine.of(target).lanes, Machine.of(target).registers) == machine
    executable = tvm.compile(module(network, (1, 8, 8, 32)), target, relax_pipeline=cpu_pipeline())
    assert re.search(instruction, executable.mod.imports[0].inspect_source("s"))


def test_a_target_that_is_no_cpu_is_refused():
    with pytest.raises(ValueError, match="LLVM target"):
        tvm.compile(module(op.tanh, (4,)), "c", relax_pipeline=cpu_pipeline())


def test_two_threads_give_the_same_bits_as_one(monkeypatch):
    x = normal(2, 30, 29, 32)
    run = runner(module(network, x.shape))
    results = []
    for threads in "12":
        monkeypatch.setenv("TVM_NUM_THREADS", threads)
        results += run(x)
    np.testing.assert_array_equal(*results)
    y = np.tanh(convolve(x, WEIGHTS[0], (1, 1), (1, 1), (1, 1, 1, 1)))
    powers = np.exp(convolve(y, WEIGHTS[1], (1, 1), (1, 1), (0, 0, 0, 0), 32) @ WEIGHTS[2])
    assert_close(results[1], powers / powers.sum(-1, keepdims=True), 1e-4)


def test_many_batch_sizes_share_a_few_blocks_of_memory():
    mod = module(lambda x: op.sum(op.tanh(x), 1), ("n", 100))
    executable = tvm.compile(mod, host_target(), relax_pipeline=cpu_pipeline())
    machine, sizes = relax.VirtualMachine(executable, tvm.cpu()), set()

    def record(function, name, before, result, *args):
        if name == "vm.builtin.alloc_storage":
            sizes.add(args[1][0])
        return relax.VMInstrumentReturnKind.NO_OP

    machine.set_instrument(record)
    for batch in range(1, 129):
        x = normal(batch, 100)
        assert_close(machine["main"](tvm.runtime.tensor(x))[0].numpy(), np.tanh(x).sum(1))
    assert 0 < len(sizes) <= 16


def test_branches_and_handwritten_tensor_expressions():
    builder = relax.BlockBuilder()
    x = relax.Var("x", relax.TensorType([3, 21], "float32"))
    flag = relax.Var("flag", relax.TensorType([], "bool"))

    def largest_pair(a):
        tap = te.reduce_axis((0, 2))
        return te.compute((3, 20), lambda i, j: te.max(a[i, j + tap], axis=tap))

    with builder.function("main", [x, flag]):
        squares = builder.emit(x * x)
        chosen = builder.emit(relax.If(flag, op.nn.relu(x) + squares, op.tanh(squares)))
        builder.emit_func_output(relax.Tuple([builder.emit_te(largest_pair, chosen)]))
    run, values = runner(builder.get()), normal(3, 21)
    values[1, 4] = np.nan
    for taken, y in (True, np.maximum(values, 0) + values**2), (False, np.tanh(values**2)):
        assert_close(run(values, np.array(taken))[0], np.maximum(y[:, 1:], y[:, :-1]))


def test_inputs_constants_and_empty_batches_pass_through():
    weights = normal(4, 9)

    def outputs(x):
        return (
            x,
            op.flatten(x),
            relax.const(weights) + relax.const(weights),
            op.matmul(x, relax.const(weights)),
        )

    run = runner(module(outputs, ("n", 4)))
    for x in normal(3, 4), normal(0, 4):
        for actual, expected in zip(run(x), [x, x.ravel(), 2 * weights, x @ weights], strict=True):
            assert_close(actual, expected)


def test_a_scatter_compiles_without_a_warning(capfd):
    rows = relax.const([[2], [0]], "int64")
    run = runner(module(lambda x, y: relax.op.scatter_nd(x, rows, y, "add"), (3, 5), (2, 5)))
    x, y = normal(3, 5), normal(2, 5)
    (result,) = run(x, y)
    x[[2, 0]] += y
    np.testing.assert_array_equal(result, x)
    assert "Unknown pragma" not in capfd.readouterr().err
