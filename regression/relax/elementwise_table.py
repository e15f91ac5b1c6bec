"""Each elementwise operator of Relax that has a kernel, with NumPy's version of it."""

import math

import numpy as np
from tvm import relax
from tvm.relax import op


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def constant(value, x):
    return relax.const(value, x.ty.dtype)


erfc = np.vectorize(math.erfc)
FUNCTIONS = {
    "exp": (op.exp, np.exp),
    "log": (op.log, np.log),
    "erf": (op.erf, np.vectorize(math.erf)),
    "tanh": (op.tanh, np.tanh),
    "sigmoid": (op.sigmoid, sigmoid),
    "relu": (op.nn.relu, lambda x: np.maximum(x, 0)),
    "leaky_relu": (lambda x: op.nn.leakyrelu(x, 0.2), lambda x: np.where(x > 0, x, 0.2 * x)),
    "clip": (lambda x: op.clip(x, 0, 6), lambda x: np.clip(x, 0, 6)),
    "silu": (op.nn.silu, lambda x: x * sigmoid(x)),
    "gelu": (op.nn.gelu, lambda x: x * erfc(-x / math.sqrt(2)) / 2),
    "gelu_tanh": (
        op.nn.gelu_tanh,
        lambda x: x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)),
    ),
    "selu": (
        op.nn.selu,
        lambda x: 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x)),
    ),
    "softplus": (op.nn.softplus, lambda x: np.where(x > 20, x, np.logaddexp(x, 0))),
    **{
        name: (getattr(op, name), getattr(np, name.replace("a", "arc", name.startswith("a"))))
        for function in ("sin", "cos", "tan", "sinh", "cosh")
        for name in (function, f"a{function}")
    },
    "atanh": (op.atanh, np.arctanh),
    "trunc": (op.trunc, np.trunc),
    "isinf": (op.isinf, np.isinf),
    "isfinite": (op.isfinite, np.isfinite),
    "sign": (op.sign, np.sign),
    "rsqrt": (op.rsqrt, lambda x: 1 / np.sqrt(x)),
    "cube": (lambda x: op.power(x, constant(3, x)), lambda x: x**3),
    "power": (lambda x: op.power(x, constant(0.75, x)), lambda x: np.power(x, 0.75)),
    "negative_power": (lambda x: op.power(x, constant(-1, x)), lambda x: 1 / x),
    "maximum": (lambda x: op.maximum(op.log(x), x), lambda x: np.maximum(np.log(x), x)),
    "minimum": (lambda x: op.minimum(x, op.sqrt(x)), lambda x: np.minimum(x, np.sqrt(x))),
    "times_zero": (lambda x: x * constant(0, x), lambda x: x * 0),
    "over_zero": (lambda x: x / constant(0, x), lambda x: x / 0),
    "minus_itself": (lambda x: x - x, lambda x: x - x),
    "not_greater": (lambda x: op.logical_not(op.greater(x, constant(1, x))), lambda x: ~(x > 1)),
    "not_equal": (lambda x: op.not_equal(x, constant(1, x)), lambda x: x != 1),
    "equals_itself": (lambda x: op.equal(x, x), lambda x: ~np.isnan(x)),
    "as_bool": (lambda x: op.astype(x, "bool"), lambda x: x != 0),
}
