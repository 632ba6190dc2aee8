"""Small nets that between them use every custom layer, and meet every known trap."""

SAMPLES = {
    "strided dilation": """input(9x8x4); conv(4, 3, stride=2x1, dilation=2, groups=2, pad=same)
        depthwise(2, multiplier=2, stride=2, dilation=2, pad=1, act=relu6); shuffle(2)""",
    "connection table": """input(7x6x3); conv(3, 3x2, stride=2, pad=same, act=scaled_tanh,
        connect=[[2, 0], [1], [0, 1, 2]], max_norm=2, l2=0.1, bias_l1=0.1, init=uniform(0.5))
        subsample(2, act=scaled_tanh); flatten; dense(84); rbf(10, centers=digits)""",
    "unequal strides": """input(7x8x2); depthwise(2, stride=1x2, bias=false)
        filter([[1, 2, 3], [4, 5, 6]], stride=2x1, pad=1); filter(sobel_x, pad=same)""",
    "1D": """input(12x2); conv(4, 3, dilation=2, pad=causal, groups=2, act=leaky_relu(-0.5))
        filter([1, 2], pad=((2, 1),)); space_to_depth(2); deconv(2, 2, stride=3, act=gelu)
        depth_to_space(2); upsample(to=13); crop(to=8); prelu; slice(0, 1); rbf(2)""",
    "3D": """input(4x5x4x2); depthwise(2, multiplier=2, pad=same); maxpool(2, pad=1, ceil=true)
        deconv(8, 3, stride=2, pad=1, output_pad=1); space_to_depth(2x1x3); slice(4, 12)
        avgpool(2, pad=1); depth_to_space(1x2x2); upsample(to=3x5x7); groupnorm(2)""",
    "pooling": """input(11x10x2); rescale(1, -20); maxpool(3, stride=1, pad=((2, 0), (1, 2)))
        rescale([1, 2], 18); avgpool(3, stride=2, pad=1, ceil=true, count_pad=true)
        avgpool(3, stride=2, pad=1, ceil=true); maxpool(3, stride=2, ceil=true)
        avgpool(2, pad=3, ceil=true, count_pad=true)""",
    "transposed": """input(3x4x2); deconv(2, 2x1, stride=3); deconv(2, 4, stride=2, pad=1)
        upsample(to=5x7, mode=bilinear); deconv(2, 2, stride=3x2, pad=same, max_norm=1)
        deconv(3, 3, stride=2, pad=(9, 8), output_pad=1x0, act=softmax, activity_l2=0.1)
        upsample(2x1, mode=bilinear)""",
    "borders": """input(4x5x2); pad(((3, 1), (0, 2)), mode=reflect); conv(2, 3, act=gelu_tanh)
        upsample(to=9x4, mode=bilinear, align_corners=true); pad((1, 5), mode=edge); selu""",
    "random": """input(6x7x3); random_flip(both); random_rotation((0, 0.2), fill=nearest)
        random_zoom(0.1); random_translation(0.1, (-0.2, 0)); random_brightness(0.1)
        random_contrast(0.2, white=255); gaussian_noise(0.1); conv(2, 3); spatial_dropout(0.5)""",
    "attention": """input(5x5x6); lrn(4, alpha=2); scale(0.5, bias=true); droppath(0.5)
        mul { branch { } branch { global_avgpool; dense(6, act=hard_sigmoid) } }
        mul { branch { concat { branch { channel_mean } branch { channel_max } }; dense(1) }
        branch { layernorm(act=mish) } }""",
    "broadcasts": """input(3x4x2); T: conv(2, 1); conv(1, 1); add(T); transpose((2, 0, 1))
        mul { branch { avgpool(2x1) } branch { maxpool(1x3) } }; transpose((1, 0, 2))
        sub { branch { global_avgpool } branch { } }; reshape(6x4); transpose((1, 0))""",
    "windows": """input(5x7x4); positions; attention(2, window=3x4, shift=1x2, relative=signed)
        dense(10); attention(2, key_size=2, value_size=1, dilation=2, project=false, dropout=0.1)
        class_token; attention(1, units=3, bias=false, init=normal(0.2)); crop(((0, 35),))""",
    "keys": """input(5x4x3); map: here; few: conv(4, 1, stride=2); row: class_token(2); from few
        A: attention(2, keys=map, relative=absolute, qkv_bias=false); tanh; reuse(A)
        attention(2, key_size=1, keys=row, scale=0.3); dense(3)
        attention(1, value_size=1, keys=few, project=false, window=2)""",
    "spelled out": """input(2x5x3); matmul { branch { l2norm } branch { transpose((0, 2, 1)) } }
        mul { branch { tanh; power(2) } branch { learned(2x1x1, init=1); exp; power(-1) } }
        add { branch { } branch { learned(4x2); lookup(5x5); transpose((2, 0, 1)) }
        branch { constant(5) } }; softmax; lookup(3); rescale(1, 1); power(-0.5)""",
    "standardized": """input(6x5x4); conv(4, 3, pad=same, standardize=true, bias=false, act=relu)
        grn(0.1); conv(6, 2, stride=2, groups=2, pad=1, standardize=true, gain=1.7, epsilon=0.01)
        layernorm(center=false); scale(per_channel=false, bias=true); groupnorm(2, scale=false)
        layernorm(scale=false, center=false)""",
    "spread": """input(3x2x4); deconv(6, 3x2, stride=2, groups=2, pad=1, output_pad=1x0, act=tanh)
        deconv(2, 2, stride=1x3, dilation=2x1, pad=same); upsample(to=7x5, asymmetric=true)
        upsample(to=9x10, mode=bilinear, asymmetric=true); deconv(2, 2, groups=2, dilation=2)""",
    "frozen": """input(5x5x2); conv(3, 3, frozen=true); batchnorm(act=tanh, frozen=true)
        prelu(frozen=true); scale(frozen=true); positions(frozen=true); class_token(frozen=true)
        attention(1, frozen=true); dense(2, frozen=true); dense(2)""",
    "graph": """a: input(7x7x2); output; C: conv(2, 3, stride=2, pad=1, act=leaky_relu)
        N: batchnorm; left: reuse(C); b: input(4x4x2); reuse(N); reuse(C); add(left, left)
        concat { branch { } }; output; D: dense(2); global_maxpool; reuse(D); output""",
}

AWKWARD_LABELS = (
    *("class", "lambda", "None", "return", "__debug__", "_", "l", "O"),
    *("x", "X", "keras", "layers", "ops", "sys", "RBF", "build_model", "scaled_tanh"),
    *("größe", "cafe", "café", "卷积", "α", "fi", "ﬁ", "K", "\u212a", "u03b1", "cafe_2", "n_"),  # noqa: RUF001
)
