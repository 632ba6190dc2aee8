"""Writes ViT-B/16 as an ONNX file without weights, in the manner of ONNX's own light models."""

import sys

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

WIDTH, HEADS, TOKENS = 768, 12, 197
nodes, stored = [], []


def op(kind, *inputs, **attributes):
    nodes.append(helper.make_node(kind, inputs, [f"t{len(nodes)}"], f"n{len(nodes)}", **attributes))
    return nodes[-1].output[0]


def fixed(value):
    stored.append(numpy_helper.from_array(np.asarray(value), f"c{len(stored)}"))
    return stored[-1].name


def weight(*shape):
    return op("ConstantOfShape", fixed(shape), value=numpy_helper.from_array(np.float32([0.02])))


def dense(x, inputs=WIDTH, units=WIDTH):
    return op("Add", op("MatMul", x, weight(inputs, units)), weight(units))


def norm(x):
    return op("LayerNormalization", x, weight(WIDTH), weight(WIDTH), axis=-1)


def attention(x):
    q, k, v = (
        op("Transpose", op("Reshape", dense(x), fixed([1, TOKENS, HEADS, -1])), perm=order)
        for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    shares = op("Softmax", op("Mul", op("MatMul", q, k), fixed(np.float32(0.125))), axis=-1)
    joined = op("Transpose", op("MatMul", shares, v), perm=[0, 2, 1, 3])
    return dense(op("Reshape", joined, fixed([1, TOKENS, WIDTH])))


kernel, bias = weight(WIDTH, 3, 16, 16), weight(WIDTH)
x = op("Conv", "image", kernel, bias, kernel_shape=[16, 16], strides=[16, 16])
x = op("Transpose", op("Reshape", x, fixed([1, WIDTH, -1])), perm=[0, 2, 1])
x = op("Add", op("Concat", weight(1, 1, WIDTH), x, axis=1), weight(1, TOKENS, WIDTH))
for _ in range(12):
    x = op("Add", x, attention(norm(x)))
    x = op("Add", x, dense(op("Gelu", dense(norm(x), units=4 * WIDTH)), inputs=4 * WIDTH))
x = op("Softmax", dense(op("Gather", norm(x), fixed(0), axis=1), units=1000), axis=-1)
image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 224, 224])
answer = helper.make_tensor_value_info(x, TensorProto.FLOAT, [1, 1000])
save(helper.make_model(helper.make_graph(nodes, "vit", [image], [answer], stored)), sys.argv[1])
