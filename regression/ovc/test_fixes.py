"""One test for each fault of the ONNX frontend's pooling."""

import onnx
import openvino
import pytest

from ..onnx_pooling import families
from ..onnx_pooling.autoencoder import autoencoder
from ..onnx_pooling.openvino_checks import check_indices_avoid_the_scalar_loop
from ..onnx_pooling.openvino_cpu import infer
from .converter import check, convert

AVERAGE = {"overhang": families.AVERAGE_OVERHANG, "dilated": families.AVERAGE_DILATED}


@pytest.mark.parametrize("name", families.OUTPUT_SIZE)
def test_output_size(name):
    check(families.OUTPUT_SIZE[name]())


@pytest.mark.parametrize("name", families.COLUMN_MAJOR)
def test_column_major(name):
    check(families.COLUMN_MAJOR[name]())


def test_indices_avoid_the_scalar_loop():
    check_indices_avoid_the_scalar_loop(convert)


@pytest.mark.parametrize("name", AVERAGE)
def test_average_pool(name):
    check(AVERAGE[name]())


def test_max_unpool():
    check(families.UNPOOL_ONE_WINDOW())


@pytest.mark.parametrize("name", families.ATEN_UNPOOL)
def test_aten_unpool(name):
    check(families.ATEN_UNPOOL[name]())


@pytest.mark.parametrize("weights", ["inside", "external"])
def test_aten_opset_zero(weights, tmp_path):
    graph, path = autoencoder((1, 3, 24, 28)), tmp_path / "un modèle.onnx"
    onnx.save(graph.model, path, save_as_external_data=weights == "external", location="weights")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    graph.check(infer(openvino.convert_model(path), graph.feeds))
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
