"""The callable that `compile` returns, and its file."""

import concurrent.futures
import json
import subprocess
import sys
import zipfile

import keras
import numpy as np
import pytest
import tvm
from keras import layers as L

import tvm_keras_frontend
from tvm_keras_frontend import load
from tvm_keras_frontend.relax.compiler import build, resolve_target
from tvm_keras_frontend.relax.importer import import_model

from ..keras_models import assert_matches, predict, randomize
from .recurrent_tools import model_of, sequence

A, B = np.arange(6, dtype="float32").reshape(2, 3), np.full((2, 3), 7, "int32")


@pytest.fixture(scope="module")
def nested():
    a, b = keras.Input((3,), name="a"), keras.Input((3,), dtype="int32", name="b")
    difference = a - keras.ops.cast(b, "float32")
    model = keras.Model([a, b], {"same": a, "twice": (difference, difference)})
    return tvm_keras_frontend.compile(model)


@pytest.fixture(scope="module")
def stateful():
    model = model_of(keras, L.GRU(4, stateful=True), 3, batch=2)
    return model, tvm_keras_frontend.compile(model)


@pytest.fixture(scope="module")
def saved(nested, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "modèle one.tvm"
    nested.save(path)
    return path


def test_inputs_by_position_list_or_name(nested):
    for y in nested(A, B), nested([A, B]), nested({"b": B, "a": A}):
        assert list(y) == ["same", "twice"] and isinstance(y["twice"], tuple)
        assert_matches(y, [A, A - B, A - B])


def test_strided_and_read_only_inputs(nested):
    y = nested(np.asfortranarray(A)[::-1], np.broadcast_to(np.int32(7), (2, 3)))
    assert_matches(y["twice"][0], A[::-1] - 7)


@pytest.mark.parametrize("batch", [None, 1])
def test_inputs_are_read_in_place_at_any_address(batch):
    model = randomize(keras.Sequential([keras.Input((4, 16), batch), L.Flatten(), L.Dense(3)]))
    compiled = tvm_keras_frontend.compile(model)
    assert compiled.signature.any_alignment
    memory = sequence(1, 20, 16).ravel()
    arrays = [memory[skip : skip + 64].reshape(1, 4, 16) for skip in range(16)]
    arrays.append(memory.reshape(5, 4, 16)[::5])
    arrays.append(np.frombuffer(bytearray(b"-" + memory.tobytes()), "f", 64, 1).reshape(1, 4, 16))
    for x in arrays:
        before = x.copy()
        assert_matches(compiled(x), predict(model, [before]))
        np.testing.assert_array_equal(x, before)


def test_a_file_whose_code_needs_aligned_inputs(tmp_path):
    """Its signature does not mention alignment, as in the files of shapefix 0.1.0."""
    model = randomize(keras.Sequential([keras.Input((3,), 2), L.Dense(4)]))
    stock = tvm.relax.get_pipeline("default")
    build(import_model(model, None), resolve_target(None), stock).save(tmp_path / "new")
    with zipfile.ZipFile(tmp_path / "new") as new, zipfile.ZipFile(tmp_path / "old", "w") as old:
        signature = json.loads(new.read("signature.json"))
        assert signature.pop("any_alignment") is False
        old.writestr("signature.json", json.dumps(signature))
        old.writestr("model.so", new.read("model.so"))
    loaded, memory = load(tmp_path / "old"), np.arange(8, dtype="float32")
    for x in memory[:6].reshape(2, 3), memory[1:7].reshape(2, 3):
        assert_matches(loaded(x), predict(model, [x]))


def test_large_weights_are_saved_beside_the_code_and_the_states(tmp_path):
    layers = [L.SimpleRNN(300, stateful=True), L.Dense(260)]
    model = randomize(keras.Sequential([keras.Input((2, 3), 1), *layers]))
    tvm_keras_frontend.compile(model).save(tmp_path / "first")
    load(tmp_path / "first").save(tmp_path / "second")
    with zipfile.ZipFile(tmp_path / "second") as archive:
        assert archive.getinfo("model.so").file_size < 300 * 260 * 4
    loaded, x = load(tmp_path / "second"), sequence(1, 2, 3)
    for _ in range(2):
        assert_matches(loaded(x), predict(model, [x]), atol=1e-4)


def test_results_share_no_memory(nested):
    y = nested(A, B)
    y["twice"][0][...] = 0
    nested(A + 1, B)
    assert_matches([y["same"], y["twice"][1]], [A, A - B])


def test_results_that_are_not_copied_outlive_later_calls_and_the_model():
    model = randomize(keras.Sequential([keras.Input((3,), 2), L.Dense(4)]))
    compiled = tvm_keras_frontend.compile(model)
    assert compiled.signature.fresh_outputs
    results = [compiled(A * i) for i in range(3)]
    del compiled
    assert_matches(results, [predict(model, [A * i]) for i in range(3)])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((), TypeError, r"Expected 2 input arrays .* Received: 0"),
        ((A,), TypeError, "Received: 1"),
        ((A, B, B), TypeError, "Received: 3"),
        (({"a": A, "c": B},), TypeError, r"named \['a', 'b'\]"),
        ((A.astype("float64"), B), TypeError, r"a: float32\[.*dtype float64"),
        ((A, None), TypeError, "dtype object"),
        ((A[:, :2], B), ValueError, r"shape \(2, 2\)"),
        ((A[0], B), ValueError, r"shape \(3,\)"),
        ((A[:0], B[:0]), ValueError, "at least 1"),
        ((A, np.tile(B, (2, 1))), ValueError, None),
    ],
)
def test_wrong_inputs_raise_and_change_nothing(nested, arguments, error, message):
    nested(A, B)
    with pytest.raises(error, match=message):
        nested(*arguments)
    assert_matches(nested(A, B), [A, A - B, A - B])


def test_calls_from_several_threads(nested):
    def call(i):
        return nested(np.full((1 + i % 3, 3), i, "float32"), np.zeros((1 + i % 3, 3), "int32"))

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all((y["twice"][0] == i).all() for i, y in enumerate(pool.map(call, range(300))))


def test_state_is_carried_reset_and_saved(stateful, tmp_path):
    model, compiled = stateful
    first, second = sequence(2, 5, 3), sequence(2, 3, 3)
    expected = [predict(model, [first]), predict(model, [second])]
    for _ in range(2):
        y = compiled(first)
        assert_matches(y, expected[0])
        y[...] = 0
        with pytest.raises(ValueError, match="shape"):
            compiled(first[:1])
        compiled.save(tmp_path / "halfway")
        assert_matches([compiled(second), load(tmp_path / "halfway")(second)], [expected[1]] * 2)
        compiled.reset_states()
    with pytest.raises(ValueError, match="Expected states"):
        compiled.states = [A]


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "bool"])
def test_unusual_dtypes_go_in_and_out(dtype):
    x = keras.Input((3,), 2, dtype)
    y = tvm_keras_frontend.compile(keras.Model(x, keras.ops.flip(x, 1)))(A.astype(dtype))
    assert y.dtype == dtype and (y == A[:, ::-1].astype(dtype)).all()


def test_saving_and_loading_are_silent(stateful, tmp_path, capfd):
    stateful[1].save(tmp_path / "model")
    load(tmp_path / "model")
    assert capfd.readouterr() == ("", "")


def test_index_out_of_range_raises():
    model = keras.Sequential([keras.Input((3,), dtype="int32"), L.Embedding(7, 2, name="words")])
    compiled = tvm_keras_frontend.compile(model)
    with pytest.raises(ValueError, match="words"):
        compiled(B)
    assert_matches(compiled(B - 1), predict(model, [B - 1]))


WITHOUT_KERAS = """
import os, sys
sys.modules.update(dict.fromkeys(["keras", "tf_keras", "tensorflow", "jax"]))
os.environ["PATH"] = ""
import numpy as np, tvm_keras_frontend
y = tvm_keras_frontend.load(sys.argv[1])(np.ones((1, 3), "float32"), np.full((1, 3), 3, "int32"))
print(y["twice"][1].tolist())
"""


def test_loading_needs_no_keras_and_no_compiler(saved):
    output = subprocess.check_output([sys.executable, "-c", WITHOUT_KERAS, saved], timeout=120)
    assert json.loads(output) == [[-2, -2, -2]]


def test_loading_a_path_again_gives_the_new_model(nested, stateful, tmp_path):
    stateful[1].save(tmp_path / "model.so")
    old = load(tmp_path / "model.so")
    nested.save(tmp_path / "model.so")
    assert_matches(load(tmp_path / "model.so")(A, B)["same"], A)
    assert old(sequence(2, 1, 3)).shape == (2, 4)


def test_saving_without_a_compiler(nested, saved, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for name in "CC", "CXX":
        monkeypatch.delenv(name, raising=False)
    path = tmp_path / "model"
    path.write_text("precious")
    with pytest.raises(RuntimeError, match="needs a C compiler"):
        nested.save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "precious"
    load(saved).save(path)
    assert_matches(load(path)(A, B)["same"], A)


def test_files_that_are_not_compiled_models(saved, stateful, tmp_path):
    whole = saved.read_bytes()
    middle = len(whole) // 2
    for damaged in whole[:middle], whole[:middle] + b"garbage!" + whole[middle + 8 :], b"":
        (tmp_path / "damaged").write_bytes(damaged)
        with pytest.raises(ValueError, match="truncated or damaged"):
            load(tmp_path / "damaged")
    stateful[0].save(tmp_path / "model.keras")
    with pytest.raises(ValueError, match="not a compiled model"):
        load(tmp_path / "model.keras")
    with pytest.raises(FileNotFoundError, match="missing"):
        load(tmp_path / "missing")
    with pytest.raises(FileNotFoundError, match="no folder"):
        stateful[1].save(tmp_path / "missing" / "model")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"instructions": ["avx9000"]}, "lacks: avx9000"),
        ({"architecture": "riscv64"}, "compiled for riscv64"),
        ({"tvm_version": "0.1"}, "with TVM 0.1"),
    ],
)
def test_file_for_another_machine_is_refused(saved, tmp_path, change, message):
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(tmp_path / "other", "w") as other:
        signature = json.loads(source.read("signature.json"))
        signature["platform"] |= change
        other.writestr("signature.json", json.dumps(signature))
    with pytest.raises(RuntimeError, match=message):
        load(tmp_path / "other")


def test_targets():
    model = keras.Sequential([keras.Input((3,), 2), L.ReLU()])
    assert_matches(tvm_keras_frontend.compile(model, target="llvm")(-A), 0 * A)
    foreign = tvm_keras_frontend.compile(model, target={"kind": "llvm", "mtriple": "armv7a-linux"})
    with pytest.raises(RuntimeError, match="compiled for armv7a"):
        foreign(A)
    with pytest.raises(ValueError, match="needs an LLVM target"):
        tvm_keras_frontend.compile(model, target="c")


def test_softplus_and_mish_keep_their_tails_and_nan():
    x = np.array([[*np.linspace(-80, 90, 68), np.nan]], "float32")
    inputs = keras.Input(x.shape[1:])
    model = keras.Model(inputs, [keras.layers.Activation(f)(inputs) for f in ("softplus", "mish")])
    softplus = np.log1p(np.exp(x.astype("float64")))
    expected = [softplus, x * np.tanh(softplus)]
    np.testing.assert_allclose(tvm_keras_frontend.compile(model)(x), expected, rtol=2e-6)
