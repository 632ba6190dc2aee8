"""Each layer's definition in NumPy, for one example. It reads a layer's arguments and no more."""

from functools import reduce
from math import ceil, erf, floor

import numpy as np

ACTIVATIONS = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x, slope: np.where(x > 0, x, slope * x),
    "elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "gelu": lambda x: x * (1 + np.vectorize(erf)(x / 2**0.5)) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    "selu": lambda x: 1.05070098 * np.where(x > 0, x, 1.67326324 * np.expm1(np.minimum(x, 0))),
    "silu": lambda x: x * np.exp(-np.logaddexp(0, -x)),
    "hard_silu": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "hard_sigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "tanh": np.tanh,
    "scaled_tanh": lambda x: 1.7159 * np.tanh(2 * x / 3),
    "log_softmax": lambda x: x - np.logaddexp.reduce(x, axis=-1, keepdims=True),
    "softmax": lambda x: np.exp(x - np.logaddexp.reduce(x, axis=-1, keepdims=True)),
}
IDLE_AT_INFERENCE = (
    *("dropout", "spatial_dropout", "droppath", "gaussian_noise", "random_flip", "random_zoom"),
    *("random_rotation", "random_translation", "random_brightness", "random_contrast"),
)


def forward(layer, inputs, weights):
    """`weights` are by name, in netspec's layout."""
    if layer.kind in ACTIVATIONS:
        return ACTIVATIONS[layer.kind](*inputs, *vars(layer).values())
    y = _before_activation(layer, inputs, weights)
    act = vars(layer).get("act")
    return ACTIVATIONS[act.name](y, *act.args) if act else y


def _before_activation(layer, inputs, w):
    x = inputs[0]
    rank, channels = x.ndim - 1, x.shape[-1]
    positions = tuple(range(rank))
    bias = w.get("bias", 0)
    gamma = w.get("gamma") if vars(layer).get("scale", True) else 1
    beta = w.get("beta") if vars(layer).get("center", True) else 0
    match layer.kind:
        case "conv":
            kernel = _standardized(layer, w) if layer.standardize else w["kernel"]
            return _slide(x, layer, lambda cells: _conv(layer, cells, kernel)) + bias
        case "depthwise":
            return _slide(x, layer, lambda cells: _depthwise(layer, cells, w["kernel"])) + bias
        case "deconv":
            return _deconv(layer, x, w["kernel"]) + bias
        case "filter":
            flipped = np.flip(layer.kernel)[..., None]
            return _slide(x, layer, lambda cells: (cells * flipped).sum(positions))
        case "maxpool":
            return _slide(x, layer, lambda cells: np.nanmax(cells, positions), np.nan)
        case "avgpool":
            fill = 0 if layer.count_pad else np.nan
            return _slide(x, layer, lambda cells: np.nanmean(cells, positions), fill)
        case "subsample":
            return _slide(x, layer, lambda cells: cells.mean(positions)) * w["coefficient"] + bias
        case "global_avgpool":
            return x.mean(positions, keepdims=layer.keepdims)
        case "global_maxpool":
            return x.max(positions, keepdims=layer.keepdims)
        case "channel_mean":
            return x.mean(-1, keepdims=True)
        case "channel_max":
            return x.max(-1, keepdims=True)
        case "dense":
            return x @ w["kernel"].T + bias
        case "rbf":
            return ((x[..., None, :] - w["centers"]) ** 2).sum(-1)
        case "attention":
            return _attention(layer, inputs, w)
        case "positions":
            return x + w["table"]
        case "class_token":
            return np.concatenate([w["tokens"], x.reshape(-1, channels)])
        case "batchnorm":
            y = (x - w["mean"]) / np.sqrt(w["variance"] + layer.epsilon)
            return y * gamma + beta
        case "layernorm":
            return _normalized(x, -1, layer.epsilon) * gamma + beta
        case "groupnorm":
            groups = x.reshape(-1, layer.groups, channels // layer.groups)
            return _normalized(groups, (0, 2), layer.epsilon).reshape(x.shape) * gamma + beta
        case "grn":
            norms = np.linalg.norm(x.reshape(-1, channels), axis=0)
            return gamma * x * norms / (norms.mean() + layer.epsilon) + beta + x
        case "standardize":
            return (x - w["mean"]) / np.sqrt(w["variance"])
        case "lrn":
            distance = np.subtract.outer(range(channels), range(channels))
            near = (-((layer.size - 1) // 2) <= distance) & (distance <= layer.size // 2)
            return x / (layer.k + layer.alpha / layer.size * (x**2 @ near)) ** layer.beta
        case "rescale":
            return x * layer.factor + layer.offset
        case "scale":
            return x * w["factor"] + bias
        case "prelu":
            return np.where(x > 0, x, x * w["slope"])
        case kind if kind in IDLE_AT_INFERENCE:
            return x
        case "learned" | "constant":
            return w["table"]
        case "lookup":
            return x.reshape(-1, channels).take(np.rint(w["indices"]).astype(int), 0, mode="wrap")
        case "power":
            return x**layer.exponent
        case "exp":
            return np.exp(x)
        case "l2norm":
            return x / np.linalg.norm(x, axis=-1, keepdims=True).clip(layer.epsilon)
        case "matmul":
            return np.einsum("...ik,...kj->...ij", *inputs)
        case "add":
            return sum(inputs)
        case "sub":
            return inputs[0] - inputs[1]
        case "mul":
            return reduce(np.multiply, inputs)
        case "concat":
            return np.concatenate(inputs, -1)
    return _moved(layer, x)


def _moved(layer, x):
    rank, channels = x.ndim - 1, x.shape[-1]
    match layer.kind:
        case "flatten":
            return x.ravel()
        case "reshape":
            return x.reshape(layer.shape)
        case "transpose":
            return x.transpose(layer.order)
        case "pad":
            return np.pad(
                x, [*_pairs(layer.amount, rank), (0, 0)], layer.mode.replace("zeros", "constant")
            )
        case "crop" if layer.to:
            sizes = zip(x.shape, _each(layer.to, rank), strict=False)
            return x[tuple(slice((n - m) // 2, (n - m) // 2 + m) for n, m in sizes)]
        case "crop":
            return _cut(x, _pairs(layer.amount, rank))
        case "upsample":
            return _resized(layer, x)
        case "space_to_depth":
            tile = _each(layer.factor, rank)
            return np.concatenate([x[cells] for cells in _tile_cells(tile)], -1)
        case "depth_to_space":
            tile = _each(layer.factor, rank)
            parts = np.split(x, np.prod(tile), -1)
            y = np.empty((*np.multiply(x.shape[:-1], tile), parts[0].shape[-1]))
            for cells, part in zip(_tile_cells(tile), parts, strict=True):
                y[cells] = part
            return y
        case "slice":
            return x[..., layer.start : layer.stop]
        case "shuffle":
            each = channels // layer.groups
            return x[..., [group * each + i for i in range(each) for group in range(layer.groups)]]
    raise NotImplementedError(f"the oracle lacks {layer.kind}")


def _each(value, rank):
    return (value,) * rank if isinstance(value, int) else value


def _pairs(amount, rank):
    return [_each(cells, 2) for cells in _each(0 if amount == "valid" else amount, rank)]


def _cut(x, pairs):
    return x[tuple(slice(a, n - b) for n, (a, b) in zip(x.shape, pairs, strict=False))]


def _tile_cells(tile):
    return [tuple(map(slice, start, [None] * len(tile), tile)) for start in np.ndindex(*tile)]


def _normalized(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def _slide(x, layer, function, fill=0):
    """Apply `function` to the cells of each window. Cells past the padding are NaN."""
    rank, given = x.ndim - 1, vars(layer)
    sizes = np.shape(layer.kernel) if layer.kind == "filter" else _each(layer.size, rank)
    strides = _each(given.get("stride") or sizes, rank)
    dilations, pad = _each(given.get("dilation", 1), rank), given.get("pad", "valid")
    windows, padding = [], []
    for axis, (n, size, stride, step) in enumerate(zip(x.shape, sizes, strides, dilations)):  # noqa: B905
        span = step * (size - 1) + 1
        if pad == "same":
            total = max(0, (ceil(n / stride) - 1) * stride + span - n)
            before, after = total // 2, total - total // 2
        else:
            before, after = (span - 1, 0) if pad == "causal" else _pairs(pad, rank)[axis]
        count = (ceil if given.get("ceil") else floor)((n + before + after - span) / stride) + 1
        if given.get("ceil") and (count - 1) * stride >= n + before:
            count -= 1
        windows.append([slice(i * stride, i * stride + span, step) for i in range(count)])
        padding.append((before, after))
    x = np.pad(x, [*padding, (0, 0)], constant_values=fill)
    x = np.pad(x, [*((0, size) for size in sizes), (0, 0)], constant_values=np.nan)
    counts = [len(each) for each in windows]
    y = [function(x[tuple(map(list.__getitem__, windows, at))]) for at in np.ndindex(*counts)]
    return np.reshape(y, (*counts, -1))


def _standardized(layer, w):
    filters = [_normalized(each, None, layer.epsilon) for each in w["kernel"]]
    if layer.gain:
        return [
            f * g * layer.gain / np.sqrt(f.size) for f, g in zip(filters, w["gain"], strict=True)
        ]
    return filters


def _conv(layer, cells, kernel):
    if layer.connect:
        kernels = iter(kernel)
        return [sum((cells[..., i] * next(kernels)).sum() for i in row) for row in layer.connect]
    parts = np.split(cells, layer.groups, -1)
    each = layer.filters // layer.groups
    return [(parts[o // each] * kernel[o]).sum() for o in range(layer.filters)]


def _depthwise(layer, cells, kernel):
    return [(cells[..., o // layer.multiplier] * each).sum() for o, each in enumerate(kernel)]


def _deconv(layer, x, kernel):
    rank = x.ndim - 1
    steps = np.array(_each(layer.dilation, rank))
    sizes, strides = (
        (np.array(kernel.shape[1:-1]) - 1) * steps + 1,
        np.array(_each(layer.stride, rank)),
    )
    lengths = np.array(x.shape[:-1])
    y = np.zeros((*(lengths * strides + sizes), layer.filters))
    for at in np.ndindex(*lengths):
        groups = zip(np.split(kernel, layer.groups, -1), np.split(x[at], layer.groups), strict=True)
        written = np.concatenate([kernels @ cells for kernels, cells in groups])
        y[tuple(map(slice, at * strides, at * strides + sizes, steps))] += np.moveaxis(
            written, 0, -1
        )
    if layer.pad == "same":
        before, outputs = np.maximum(sizes - strides, 0) // 2, lengths * strides
    else:
        before, after = np.transpose(_pairs(layer.pad, rank))
        outputs = (lengths - 1) * strides + sizes - before - after + layer.output_pad
    return y[tuple(map(slice, before, before + outputs))]


def _attention(layer, inputs, w):
    """One query at a time, with the window of each cell worked out from its coordinates."""
    x, rank, heads = inputs[0], inputs[0].ndim - 1, layer.heads
    lengths, steps = np.array(x.shape[:-1]), np.array(_each(layer.dilation, rank))
    sizes = np.array(_each(layer.window, rank)) if layer.window else -(-lengths // steps)
    shifts = np.where(lengths > sizes, layer.shift, 0)
    zeros = -lengths % (sizes * steps)
    is_tiled = layer.window or steps.max() > 1
    if is_tiled:
        inputs = [np.pad(each, [*((0, n) for n in zeros), (0, 0)]) for each in inputs]
    x, source = inputs[0], inputs[-1]
    if layer.project:
        given = {"query": x, "key": source, "value": source}
        q, k, v = (t @ w[f"{n}_kernel"].T + w.get(f"{n}_bias", 0) for n, t in given.items())
    elif len(inputs) == 2:
        q, (k, v) = x, np.split(source, [x.shape[-1]], -1)
    else:
        width = (x.shape[-1] - heads * layer.value_size) // 2 if layer.value_size else None
        q, k, v = np.split(x, [width, 2 * width] if width else 3, -1)
    q, k, v = (each.reshape(*each.shape[:-1], heads, -1) for each in (q, k, v))
    cells, y = np.array([*np.ndindex(source.shape[:-1])]), []
    for at in map(np.array, np.ndindex(*lengths)):
        read, added = cells, 0
        if is_tiled:
            own, all_ = ((each - shifts) % (lengths + zeros) for each in (at, cells))
            near = (all_ // (sizes * steps) == own // (sizes * steps)) & ((all_ - own) % steps == 0)
            read, offsets = cells[near.all(-1)], (own - all_[near.all(-1)]) // steps
            added = -100.0 * ((read < shifts) != (at < shifts)).any(-1)
        elif layer.relative != "none":
            offsets = at * np.ceil(source.shape[:-1] / lengths).astype(int) - cells
        if layer.relative != "none":
            middle = np.array(w["table"].shape[1:]) // 2
            entries = offsets + middle if layer.relative == "signed" else abs(offsets)
            added = added + w["table"][(slice(None), *entries.T)]
        scores = np.einsum("hi,nhi->hn", q[(*at,)], k[(*read.T,)])
        shares = ACTIVATIONS["softmax"](scores * (layer.scale or q.shape[-1] ** -0.5) + added)
        y.append(np.einsum("hn,nhi->hi", shares, v[(*read.T,)]))
    y = np.reshape(y, (*lengths, -1))
    return y @ w["kernel"].T + w.get("bias", 0) if layer.project else y


def _resized(layer, x):
    rank = x.ndim - 1
    sizes = _each(layer.to, rank) if layer.to else np.multiply(x.shape[:-1], layer.factor)
    for axis, new in enumerate(sizes):
        old = x.shape[axis]
        centres = (np.arange(new) + 0.5) * old / new
        if layer.align_corners:
            centres = np.linspace(0.5, old - 0.5, new)
        if layer.asymmetric:
            centres = np.arange(new) * old / new + 0.5 * (layer.mode == "bilinear")
        if layer.mode == "nearest":
            x = x.take(centres.astype(int), axis)
        else:
            shares = [np.interp(centres, np.arange(old) + 0.5, row) for row in np.eye(old)]
            x = np.moveaxis(np.tensordot(x, shares, (axis, 0)), -1, axis)
    return x
