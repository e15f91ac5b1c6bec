"""The arguments of `from_keras`, the module that it returns, and its errors."""

import re
import sys
import zipfile

import keras
import numpy as np
import pytest
import tvm
from keras import layers as L
from tvm import relax

from tvm_keras_frontend import from_keras

from ..keras_models import assert_matches, feeds, predict, randomize
from .running import runner


@pytest.fixture(scope="module")
def model():
    ids, extra = keras.Input((None,), dtype="int32", name="ids"), keras.Input((3,), name="extra")
    words = L.GlobalAveragePooling1D()(L.Embedding(7, 3, name="words")(ids))
    return randomize(keras.Model([ids, extra], L.Dense(2)(words + extra)))


@pytest.fixture(scope="module")
def arrays(model):
    return feeds(model, [(2, 4), (2, 3)], "ids")


def signature(module):
    return [
        (x.name, str(x.ty.dtype), [getattr(size, "value", None) for size in x.ty.shape.values])
        for x in module["main"].params
    ]


@pytest.mark.parametrize(
    ("shapes", "ids", "extra"),
    [
        (None, [None, None], [None, 3]),
        ([(2, 4), (2, 3)], [2, 4], [2, 3]),
        ({"extra": (2, None), "ids": [2, None]}, [2, None], [2, 3]),
        ({"ids": (None, 4)}, [None, 4], [None, 3]),
    ],
)
def test_shapes(model, shapes, ids, extra):
    expected = [("ids", "int32", ids), ("extra", "float32", extra)]
    assert signature(from_keras(model, shapes)) == expected


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(2, 4)], "has 1 entries, but the model's inputs are ['ids', 'extra']"),
        ({"idz": (2, 4)}, "names ['idz']"),
        ([(2, 4), (2, 5)], "'extra' is (None, 3), which (2, 5) does not fit"),
        ([(4,), (2, 3)], "'ids' is (None, None), which (4,) does not fit"),
        ([(2, -1), (2, 3)], "must be from 1"),
        ([(2, 4.0), (2, 3)], "must be a tuple of ints and None"),
        ([(2, 4), (5, 3)], "must have size"),
    ],
)
def test_shapes_that_do_not_fit(model, shapes, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        from_keras(model, shapes)


def test_only_models_and_paths_are_taken():
    with pytest.raises(TypeError, match="Expected a Keras model or the path"):
        from_keras(L.Dense(2))


def test_keep_params_in_input(model, arrays):
    module, params = relax.frontend.detach_params(from_keras(model, keep_params_in_input=True))
    weights = [x.numpy() for x in params["main"]]
    assert module["main"].attrs["num_input"] == 2
    assert_matches(weights, model.get_weights(), 0, 0)
    assert_matches(runner(module)(*arrays, *weights), predict(model, arrays))


def test_equal_weights_of_two_layers_are_two_parameters():
    x, shared = keras.Input((3,)), L.Dense(3)
    module = from_keras(keras.Model(x, L.Dense(3)(shared(shared(x)))), keep_params_in_input=True)
    assert len(module["main"].attrs["params"]) == 4


@pytest.mark.parametrize("batch", [None, 5])
def test_sequential_is_not_tied_to_the_batch_that_it_first_saw(batch):
    model = keras.Sequential([L.Dense(2)])
    model(np.zeros((4, 3), "float32"))
    assert signature(from_keras(model, [(batch, 3)]))[0][2] == [batch, 3]


@pytest.fixture(scope="module")
def run(model):
    return runner(from_keras(model))


@pytest.mark.parametrize("index", [7, -1, 2**31 - 1, -(2**31)])
def test_embedding_index_out_of_range(run, arrays, index):
    ids = arrays[0].copy()
    ids[1, 2] = index
    with pytest.raises(AssertionError, match="'words': embedding index out of range"):
        run(ids, arrays[1])


@pytest.mark.parametrize(
    ("dtype", "index"), [("float32", np.nan), ("float32", 1e30), ("int64", 2**32), ("uint8", 255)]
)
def test_embedding_index_is_checked_before_it_is_narrowed(dtype, index):
    run = runner(from_keras(keras.Sequential([keras.Input((2,), dtype=dtype), L.Embedding(7, 3)])))
    with pytest.raises(AssertionError, match="embedding index out of range"):
        run(np.array([[1, index]], dtype))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda ids, extra: (ids,),
        lambda ids, extra: (ids, extra, extra),
        lambda ids, extra: (ids.astype("int64"), extra),
        lambda ids, extra: (ids, extra[:, :2]),
        lambda ids, extra: (ids, extra[:1]),
        lambda ids, extra: (ids[0], extra),
    ],
    ids=["too_few", "too_many", "dtype", "width", "batch", "rank"],
)
def test_wrong_inputs_raise_in_plain_tvm(run, arrays, spoil):
    with pytest.raises((ValueError, TypeError, RuntimeError)):
        run(*spoil(*arrays))


def test_string_layers_are_listed():
    text = keras.Input((1,), dtype="string")
    layers = [
        L.TextVectorization(vocabulary=["a"], output_sequence_length=1, name="vectorize"),
        L.StringLookup(vocabulary=["a"], name="lookup"),
        L.Hashing(3, name="hash"),
    ]
    numbers = [layer(text) for layer in layers]
    model = keras.Model(text, L.Embedding(3, 2)(L.Concatenate()(numbers)))
    with pytest.raises(tvm.error.OpNotImplemented) as error:
        from_keras(model)
    assert sorted(re.findall(r"- '(\w+)'.*strings", str(error.value))) == [
        "hash",
        "lookup",
        "vectorize",
    ]
    assert str(error.value).count("\n  - ") == 3


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modèles à moi")
    model = randomize(keras.Sequential([keras.Input((3,)), L.Dense(2)]))
    for suffix in ("keras", "h5"):
        model.save(folder / f"model.{suffix}")
        data = (folder / f"model.{suffix}").read_bytes()
        (folder / f"cut.{suffix}").write_bytes(data[: len(data) // 2])
        (folder / f"empty.{suffix}").touch()
        (folder / f"text.{suffix}").write_text("<html>")
        unsafe = keras.Sequential([keras.Input((3,)), L.Lambda(lambda x: x)])
        unsafe.save(folder / f"lambda.{suffix}")
    model.save_weights(folder / "model.weights.h5")
    with zipfile.ZipFile(folder / "weights.keras", "w") as archive:
        archive.write(folder / "model.weights.h5", "model.weights.h5")
    with zipfile.ZipFile(folder / "config.keras", "w") as archive:
        archive.writestr("config.json", model.to_json())
    (folder / "renamed.h5").write_bytes((folder / "model.keras").read_bytes())
    return folder, model


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_model_file(folder, name):
    folder, model = folder
    arrays = feeds(model, [(2, 3)])
    assert_matches(runner(from_keras(folder / name))(*arrays), predict(model, arrays))


@pytest.mark.parametrize(("package", "name"), [("keras", "model.keras"), ("h5py", "model.h5")])
def test_file_where_keras_is_not_installed(folder, monkeypatch, package, name):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=f"needs Keras and a backend, and {package} is not"):
        from_keras(folder[0] / name)


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("absent.keras", FileNotFoundError, "is missing"),
        ("cut.keras", ValueError, "truncated"),
        ("cut.h5", ValueError, "truncated"),
        ("empty.keras", ValueError, "truncated"),
        ("empty.h5", ValueError, "truncated"),
        ("text.keras", ValueError, "not a Keras model file"),
        ("renamed.h5", ValueError, "is in the .keras format"),
        ("model.weights.h5", ValueError, "only weights"),
        ("weights.keras", ValueError, "only weights"),
        ("config.keras", ValueError, "has no weights"),
        ("lambda.keras", ValueError, "safe mode"),
        ("lambda.h5", ValueError, "safe mode"),
        ("", ValueError, "not a .keras or .h5 file"),
    ],
)
def test_file_that_holds_no_usable_model(folder, name, error, message):
    with pytest.raises(error, match=message) as raised:
        from_keras(str(folder[0] / name))
    assert name in str(raised.value)
