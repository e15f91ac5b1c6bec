"""A use of each built-in layer that the shared models leave out, and options that they miss.

Together with those models this is the evidence for the table in docs/layers.md.
"""

import importlib.util

from ..keras_models.catalog import IMG, SEQ, VEC, VOL, Catalog, chain

RGB, FIRST, AUDIO = (2, 8, 6, 3), (2, 4, 6, 8), (2, 90)
CF = {"data_format": "channels_first"}

AUGMENTATIONS = {
    "AugMix": {},
    "CutMix": {},
    "MixUp": {},
    "Mosaic": {},
    "RandAugment": {},
    "RandomBrightness": {"factor": 0.2},
    "RandomColorDegeneration": {"factor": 0.2},
    "RandomColorJitter": {"brightness_factor": 0.2},
    "RandomElasticTransform": {},
    "RandomErasing": {},
    "RandomGaussianBlur": {},
    "RandomGrayscale": {},
    "RandomHeight": {"factor": 0.2},
    "RandomHue": {"factor": 0.2},
    "RandomInvert": {},
    "RandomPerspective": {},
    "RandomPosterization": {"factor": 4},
    "RandomSaturation": {"factor": 0.2},
    "RandomSharpness": {"factor": 0.2},
    "RandomShear": {"x_factor": 0.2},
    "RandomTranslation": {"height_factor": 0.2, "width_factor": 0.2},
    "RandomWidth": {"factor": 0.2},
    "Solarization": {},
}


def samples(keras):
    """The cases that this Keras can run, by name."""
    catalog = Catalog(keras)
    _in_every_keras(catalog)
    (_in_keras_3 if hasattr(keras, "ops") else _in_keras_2)(catalog)
    if importlib.util.find_spec("tensorflow"):
        _lookups(catalog)
    return catalog.cases


def _in_every_keras(catalog):
    L, one, each, graph = catalog.keras.layers, catalog.one, catalog.each, catalog.graph

    def embedded(x):
        return L.Embedding(7, 4, mask_zero=True)(x)

    def rolled(x):
        return L.Concatenate()([x[:, 2:], x[:, :2]])

    def masked(name, wire):
        graph(
            f"masked_{name}",
            [(3, 5), (3, 5)],
            lambda a, b: wire(embedded(a), embedded(rolled(b))),
            feed="ids",
        )

    masked(
        "attention",
        lambda a, b: [L.Attention()([a, b], use_causal_mask=True), L.AdditiveAttention()([a, b])],
    )
    masked(
        "multi_head", lambda a, b: L.MultiHeadAttention(2, 3)(a, b, return_attention_scores=True)
    )
    masked(
        "self_attention",
        lambda a, b: L.GlobalAveragePooling1D()(L.Add()([b, L.MultiHeadAttention(2, 3)(a, a)])),
    )
    masked(
        "merges",
        lambda a, b: [
            L.GlobalAveragePooling1D()(m()([a, b]))
            for m in (L.Add, L.Multiply, L.Maximum, L.Concatenate)
        ],
    )
    masked(
        "carried",
        lambda a, b: chain(
            a,
            L.Dense(3),
            L.LayerNormalization(),
            L.TimeDistributed(L.Dense(2)),
            L.Dropout(0.5),
            L.GlobalAveragePooling1D(),
        ),
    )
    masked("dropped", lambda a, b: chain(a, L.Conv1D(3, 1), L.GlobalAveragePooling1D()))
    graph(
        "attention_concat_key",
        [SEQ, (2, 4, 5), (2, 4, 3)],
        lambda q, v, k: L.Attention(True, "concat")([q, v, k], return_attention_scores=True),
    )
    one(
        "multi_head_over_image",
        IMG,
        lambda x: L.MultiHeadAttention(2, 3, value_dim=2, output_shape=(5,))(x, x),
    )
    graph(
        "multi_head_with_mask",
        [SEQ, (2, 6, 6)],
        lambda x, m: L.MultiHeadAttention(2, 3)(x, x, attention_mask=m > -0.5),
    )
    graph(
        "dot_normalized",
        [(2, 3, 4, 5), (2, 4, 6)],
        lambda a, b: L.Dot((2, 1), normalize=True)([a, b]),
    )

    each(
        "conv2d_transpose_grid",
        (2, 4, 5, 3),
        lambda: [
            L.Conv2DTranspose(2, k, s, p)
            for k, s in [(1, 2), (2, 3), ((4, 3), (2, 1))]
            for p in ("same", "valid")
        ],
    )
    each(
        "conv1d_transpose_options",
        SEQ,
        lambda: [
            L.Conv1DTranspose(2, 3, 2, output_padding=1),
            L.Conv1DTranspose(2, 2, padding="same", dilation_rate=2),
        ],
    )
    each(
        "depthwise_dilation",
        IMG,
        lambda: [
            L.DepthwiseConv2D(2, dilation_rate=2, padding="same"),
            L.SeparableConv2D(3, 3, 2, "same"),
        ],
    )
    each(
        "normalizations_on_other_axes",
        IMG,
        lambda: [
            L.LayerNormalization([1, 3]),
            L.LayerNormalization(center=False, scale=False),
            L.GroupNormalization(3, axis=1),
            L.GroupNormalization(-1),
            L.UnitNormalization([1, 2]),
        ],
    )
    one("layer_norm_large_mean", SEQ, lambda x: L.LayerNormalization()(x + 30.0))
    one("spectral_normalization", VEC, lambda x: L.SpectralNormalization(L.Dense(3))(x))
    one("spatial_dropout1d", SEQ, lambda x: L.SpatialDropout1D(0.3)(x))
    one("conv_lstm1d", (2, 3, 5, 2), lambda x: L.ConvLSTM1D(2, 2)(x))
    one("conv_lstm3d", (1, 2, 3, 4, 3, 2), lambda x: L.ConvLSTM3D(2, 2)(x))
    each(
        "activation_options",
        IMG,
        lambda: [L.ReLU(2.0, 0.1, 0.5), L.ReLU(6.0), L.PReLU(), L.Softmax([1, 2])],
    )
    each(
        "rearranged_channels_first",
        FIRST,
        lambda: [
            L.Flatten(**CF),
            L.ZeroPadding2D((1, 2), **CF),
            L.Cropping2D((1, 2), **CF),
            L.UpSampling2D((2, 3), **CF),
            L.GlobalAveragePooling2D(**CF),
        ],
    )
    each(
        "upsampling",
        RGB,
        lambda: [L.UpSampling2D((2, 3), interpolation=i) for i in ("bicubic", "lanczos3")],
    )
    each(
        "resizing",
        RGB,
        lambda: (
            [L.Resizing(5, 9, i) for i in ("bilinear", "nearest", "bicubic")]
            + [L.Resizing(4, 5, crop_to_aspect_ratio=True), L.CenterCrop(10, 4)]
        ),
    )
    one(
        "resizing_bytes",
        RGB,
        lambda x: L.Rescaling(1 / 255)(L.Resizing(16, 3)(x)),
        dtype="uint8",
        feed="ids",
    )
    one("random_crop", RGB, lambda x: L.RandomCrop(4, 5)(x, training=False))
    for name, options in AUGMENTATIONS.items():
        if hasattr(L, name):
            one(name, RGB, lambda x, name=name, options=options: getattr(L, name)(**options)(x * 2))
    one(
        "normalization_inverted",
        SEQ,
        lambda x: L.Normalization(1, [1.0] * 6, [0.0, 1, 2, 3, 4, 5], invert=True)(x),
    )
    each(
        "category_encoding",
        (3, 4),
        lambda: [L.CategoryEncoding(7, m) for m in ("multi_hot", "count")],
        feed="ids",
        dtype="int32",
    )
    one(
        "category_one_hot",
        (3, 1),
        lambda x: L.CategoryEncoding(7, "one_hot")(x),
        feed="ids",
        dtype="int32",
    )
    each(
        "discretization",
        VEC,
        lambda: [
            L.Discretization([-1.0, -0.2, 0.1, 0.5, 1.0], output_mode=m) for m in ("int", "count")
        ],
    )


def _lookups(catalog):
    def lookups(x):
        options = [
            {},
            {"mask_token": 0, "num_oov_indices": 3},
            {"invert": True},
            {"output_mode": "multi_hot"},
            {"output_mode": "tf_idf", "idf_weights": [0.5, 2.0, 3.0]},
        ]
        return [catalog.keras.layers.IntegerLookup(vocabulary=[5, 1, 3], **o)(x) for o in options]

    def hashed(x):
        L = catalog.keras.layers
        return [
            L.Hashing(5, mask_value=0)(x),
            L.Hashing(4, salt=7, output_mode="count")(x),
            L.Hashing(4, output_mode="one_hot")(x[:, 2:3]),
            L.HashedCrossing(9, "one_hot")([x[:, :1], x[:, 3:4]]),
        ]

    catalog.one("integer_lookup", (3, 6), lookups, feed="ids", dtype="int64")
    catalog.one("hashing", (3, 6), hashed, feed="ids", dtype="int64")


def _in_keras_2(catalog):
    L, one = catalog.keras.layers, catalog.one
    one("locally_connected1d", SEQ, lambda x: L.LocallyConnected1D(2, 3, 2)(x))
    one("resizing_area", RGB, lambda x: L.Resizing(5, 4, "gaussian")(x))


def _in_keras_3(catalog):
    keras, L = catalog.keras, catalog.keras.layers
    one, each, graph = catalog.one, catalog.each, catalog.graph

    def adaptive(rank, size, **options):
        return [
            getattr(L, f"Adaptive{kind}Pooling{rank}D")(size, **options)
            for kind in ("Average", "Max")
        ]

    def tied(x):
        embedding = L.ReversibleEmbedding(7, 3)
        return embedding(embedding(x), reverse=True)

    def quantized():
        model = keras.Sequential([keras.Input((5,)), L.Dense(4)])
        model.quantize("int8")
        return model, [VEC]

    def adapted():
        model = keras.Sequential([keras.Input((4,)), L.Embedding(7, 5), L.Dense(4)])
        for layer in model.layers:
            layer.enable_lora(2)
        return model, [(2, 4)]

    each("adaptive_pooling1d", (2, 7, 3), lambda: adaptive(1, 3))
    each("adaptive_pooling2d", FIRST, lambda: adaptive(2, (4, 3), **CF))
    each("adaptive_pooling3d", VOL, lambda: adaptive(3, (2, 3, 4)))
    each(
        "channels_first_1d",
        SEQ,
        lambda: [
            L.Conv1D(2, 2, padding="causal", **CF),
            L.Conv1DTranspose(2, 2, 2, **CF),
            L.MaxPooling1D(2, **CF),
            L.GlobalMaxPooling1D(**CF),
        ],
    )
    each(
        "channels_first_2d",
        FIRST,
        lambda: [
            L.DepthwiseConv2D(3, **CF),
            L.SeparableConv2D(3, 2, **CF),
            L.Conv2DTranspose(3, 3, 2, "same", **CF),
            L.AveragePooling2D(3, 2, "same", **CF),
        ],
    )
    each(
        "channels_first_3d",
        VOL,
        lambda: [L.Conv3D(3, 2, **CF), L.MaxPooling3D(2, **CF), L.UpSampling3D((1, 2, 3), **CF)],
    )
    graph(
        "grouped_query_attention",
        [SEQ, (2, 4, 3)],
        lambda q, v: L.GroupQueryAttention(3, 4, 2)(q, v, use_causal_mask=True),
    )
    one(
        "multi_head_gate_and_window",
        SEQ,
        lambda x: L.MultiHeadAttention(2, 3, use_gate=True, sliding_window=2)(x, x),
    )
    each(
        "rms_normalization",
        SEQ,
        lambda: [L.RMSNormalization(), L.LayerNormalization(rms_scaling=True)],
    )
    one("reversible_embedding", (2, 4), tied, feed="ids", dtype="int32")
    one("ternary_dense", VEC, lambda x: L.TernaryDense(3)(x))
    catalog.register("quantized_dense", quantized)
    catalog.register("lora", adapted, "ids")
    one("pipeline", RGB, lambda x: L.Pipeline([L.RandomFlip(), L.Rescaling([1.0, 2.0, 3.0])])(x))
    # Keras cannot put this layer in a functional model directly.
    one("equalization", RGB, lambda x: L.Pipeline([L.Equalization(), L.Rescaling(2.0)])(x))
    one("auto_contrast", RGB, lambda x: L.AutoContrast((-3, 3))(x))
    one(
        "adaptive_equalization",
        (2, 8, 8, 3),
        lambda x: L.ContrastLimitedAdaptiveHistogramEqualization((0, 7), tile_grid_size=(2, 2))(x),
        feed="ids",
    )
    one("bounding_box_limit", RGB, lambda x: L.MaxNumBoundingBoxes(3)(x))
    each(
        "resizing_options",
        RGB,
        lambda: [
            L.Resizing(3, 4, antialias=True),
            L.Resizing(6, 9, pad_to_aspect_ratio=True, fill_value=2.0),
        ],
    )
    one(
        "mel_spectrogram",
        AUDIO,
        lambda x: L.MelSpectrogram(32, 8, 24, num_mel_bins=5, sampling_rate=800)(x),
    )
    one(
        "stft_spectrogram",
        (*AUDIO, 2),
        lambda x: L.STFTSpectrogram("psd", 16, 8, padding="same")(x),
    )
    names = "celu glu hard_shrink hard_silu hard_tanh leaky_relu log_sigmoid log_softmax relu6 "
    names += "soft_shrink sparse_plus sparse_sigmoid sparsemax squareplus tanh_shrink"
    each("newer_activations", IMG, lambda: [L.Activation(name) for name in names.split()])
