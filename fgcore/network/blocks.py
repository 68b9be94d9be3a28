"""The blocks that both recipes are built from. The strings are tensor keys of model files."""

from fgcore.network.backend import Backend
from fgcore.network.layers import Scope

_HEAD_WIDTH = 256
_DROPOUT_PROBABILITY = 0.3


class EncodingBlockA:
    """FEB-A: 3³, 3³ and 1³ convolutions, added to the input."""

    def __init__(self, scope: Scope, width: int, inner_width: int) -> None:
        self.first = scope.add_conv("first", width, inner_width, 27)
        self.second = scope.add_conv("second", inner_width, inner_width, 27)
        self.third = scope.add_conv("third", inner_width, width)

    def __call__[A, L](self, backend: Backend[A, L], features: A, level: L) -> A:
        inner = backend.convolve(self.second, backend.convolve(self.first, features, level), level)
        return backend.apply_layer(self.third, inner, residual=features)


class EncodingBlockB:
    """FEB-B: the same with stride 2 in the first convolution, added to a pooled projection of the input."""

    def __init__(
        self, scope: Scope, input_width: int, width: int, inner_width: int, strided_taps: int
    ) -> None:
        self.first = scope.add_conv("first", input_width, inner_width, strided_taps)
        self.second = scope.add_conv("second", inner_width, inner_width, 27)
        self.third = scope.add_conv("third", inner_width, width)
        self.shortcut = scope.add_conv("skip", input_width, width)

    def __call__[A, L](
        self, backend: Backend[A, L], features: A, finer_level: L, level: L, shortcut_only: bool
    ) -> A:
        shortcut = backend.apply_layer(self.shortcut, backend.max_pool(features, finer_level))
        if shortcut_only:
            return shortcut
        inner = backend.convolve_strided(self.first, features, finer_level)
        return backend.apply_layer(self.third, backend.convolve(self.second, inner, level), residual=shortcut)


class DetailBlock:
    """One resolution of the DGFE branch, and its projection to the encoder's width."""

    def __init__(self, scope: Scope, input_width: int, width: int, encoder_width: int) -> None:
        self.convolution = scope.add_conv("extract", input_width, width, 27)
        self.projection = scope.add_conv("join", width, encoder_width)

    def __call__[A, L](self, backend: Backend[A, L], detail: A, level: L) -> tuple[A, A]:
        detail = backend.convolve(self.convolution, detail, level)
        return detail, backend.apply_layer(self.projection, detail)


class FusionUnit:
    """The product or sum of the two branches, then a strided convolution and a second one."""

    def __init__(
        self,
        scope: Scope,
        input_width: int,
        width: int,
        strided_taps: int,
        strides_twice: bool,
        product: bool,
    ) -> None:
        self.first = scope.add_conv("first", input_width, width, strided_taps)
        self.second = scope.add_conv("second", width, width, strided_taps if strides_twice else 27)
        self.strides_twice, self.product = strides_twice, product

    def __call__[A, L](
        self, backend: Backend[A, L], encoded: A, detail: A | None, finer_level: L, level: L
    ) -> A:
        if detail is not None:
            encoded = backend.multiply(encoded, detail) if self.product else backend.add(encoded, detail)
        convolve = backend.convolve_strided if self.strides_twice else backend.convolve
        return convolve(self.second, backend.convolve_strided(self.first, encoded, finer_level), level)


class DecodingBlock:
    """A 2³ deconvolution, concatenated with the encoder's features and mixed by 1³ and 3³ convolutions."""

    def __init__(self, scope: Scope, coarser_width: int, skip_width: int, width: int) -> None:
        self.deconvolution = scope.add_matrix("spread", coarser_width, 8 * width)
        self.mix = scope.add_conv("mix", width + skip_width, width)
        self.refine = scope.add_conv("refine", width, width, 27)

    def __call__[A, L](self, backend: Backend[A, L], coarser: A, skip: A, level: L) -> A:
        upsampled = backend.upsample(backend.apply_layer(self.deconvolution, coarser), level)
        mixed = backend.apply_layer(self.mix, backend.concatenate([upsampled, skip], axis=1))
        return backend.add(mixed, backend.convolve(self.refine, mixed, level))


class ClassHead:
    """Two fully connected layers, then the classifier."""

    def __init__(self, scope: Scope, input_width: int, output_count: int) -> None:
        self.first = scope.add_conv("first", input_width, _HEAD_WIDTH)
        self.second = scope.add_conv("second", _HEAD_WIDTH, _HEAD_WIDTH)
        self.classifier = scope.add_linear("classifier", _HEAD_WIDTH, output_count)

    def __call__[A, L](self, backend: Backend[A, L], features: A) -> tuple[A, A]:
        """The logits, and the embedding that they are computed from."""
        hidden = backend.apply_layer(self.first, backend.cast_to_float32(features))
        embedding = backend.apply_layer(self.second, backend.apply_dropout(hidden, _DROPOUT_PROBABILITY))
        logits = backend.apply_layer(self.classifier, backend.apply_dropout(embedding, _DROPOUT_PROBABILITY))
        return logits, embedding
