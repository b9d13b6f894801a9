"""The random choices that make a case of a family: its type, its sizes and its inputs."""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from case import Case, Input, Symbolic

T = TypeVar("T")

#: The widths of real models.
HIDDEN = (384, 512, 768, 896, 1024, 1152, 1280, 1536, 2048, 2560, 3072, 3584, 4096, 5120, 8192)
INNER = (1536, 2048, 3072, 4096, 4864, 5632, 8192, 8960, 11008, 13824, 14336, 18944, 28672)
VOCABULARY = (30522, 32000, 32064, 50257, 50304, 65024, 100352, 128256, 151936, 201088, 262144)
NARROW = (16, 32, 48, 64, 80, 96, 128, 192, 256)
HEAD = (64, 80, 96, 128, 256)
HEADS = (4, 8, 12, 16, 24, 32, 40, 64)
TOKENS = (77, 128, 197, 256, 384, 512, 577, 1024, 2048, 4096)
EXPERTS = (8, 16, 32, 60, 64, 128, 160, 256)
#: Channels, and the side of a square image.
FEATURE_MAPS = (
    *((32, 112), (64, 112), (64, 56), (256, 56), (128, 28), (512, 28), (1024, 14), (2048, 7)),
    *((128, 256), (256, 128), (320, 64), (640, 32), (1280, 16), (1280, 8)),
)

_DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}
_MOST_ROWS = 2**20
#: Of one tensor.
_MOST_BYTES = 2**28


class Draw:
    """One case in the making. With `shrink`, widths and row counts are about that much smaller."""

    def __init__(self, family: str, seed: str, shrink: int = 1) -> None:
        self._family, self._rng, self._shrink = family, random.Random(seed), shrink
        self._type_name = self._rng.choices(list(_DTYPES), [11, 4, 5])[0]
        self.dtype = _DTYPES[self._type_name]
        self._is_irregular = self.chance(0.3)
        self._is_symbolic = self.chance(0.25)
        #: It counts only for the families that are trained.
        self.has_backward = self.chance(0.4)
        #: The elements of the largest tensor that a case may have.
        self.most_elements: int = _MOST_BYTES // self.dtype.itemsize // shrink**2

    def chance(self, probability: float) -> bool:
        return self._rng.random() < probability

    def choice(self, options: Sequence[T]) -> T:
        return self._rng.choice(options)

    def between(self, least: float, most: float) -> int:
        """Each doubling is as likely as any other."""
        return round(math.exp(self._rng.uniform(math.log(least), math.log(most))))

    def width(self, real: Sequence[int], multiple: int = 1) -> int:
        """One of the real widths or, in an irregular case, any in their range."""
        size = self.between(min(real), max(real)) if self._is_irregular else self.choice(real)
        return max(size // self._shrink // multiple, 2) * multiple

    def varying(self, size: int) -> int:
        """A size that changes from call to call in real use, such as a batch's."""
        return Symbolic(size) if self._is_symbolic and size > 1 else size

    def rows(self, elements: int, most: int = _MOST_ROWS) -> int:
        """How many rows of so many elements: a few, enough to overflow L2, or in between."""
        fitting = max(self.most_elements // elements, 1)
        least, limit = self._rng.choices(
            [(1, min(fitting, 64)), (fitting / 256, fitting / 4), (fitting / 4, fitting)], [4, 9, 7]
        )[0]
        rows = min(max(self.between(least, limit), 1), most)
        if not self._is_irregular:
            # Batches are a power of two, or three times one.
            unit = 1 << max(rows.bit_length() - 2, 0)
            rows = rows // unit * unit
        return self.varying(rows)

    def matrix(self, real: Sequence[int], multiple: int = 1) -> tuple[int, int]:
        width = self.width(real, multiple)
        return self.rows(width), width

    def sequences(self, elements: int) -> tuple[int, int]:
        """A batch, and the tokens of each sequence, for so many elements a token."""
        total = self.rows(elements)
        tokens = min(self.width(TOKENS), int(total))
        return total // tokens, self.varying(tokens)

    def images(self, multiple: int = 1) -> tuple[int, int, int, int]:
        """NCHW, with a multiple of so many channels."""
        channels, side = self.choice(FEATURE_MAPS)
        sides = range(side * 3 // 4, side * 5 // 4) if self._is_irregular else [side]
        channels = self.width([channels, channels * (1 + self._is_irregular)], multiple)
        height, width = (max(self.choice(sides) // math.isqrt(self._shrink), 2) for _ in range(2))
        return self.rows(channels * height * width, most=512), channels, height, width

    def weight_shape(self, outputs: Sequence[int], inputs: Sequence[int]) -> tuple[int, int]:
        while True:
            shape = self.width(outputs), self.width(inputs)
            if math.prod(shape) <= self.most_elements:
                return shape

    def tensor(self, *shape: int, **fields: Any) -> Input:
        return Input(shape, **{"dtype": self.dtype, **fields})

    def gain(self, *shape: int, **fields: Any) -> Input:
        """Positive numbers near one."""
        return self.tensor(*shape, mean=1, deviation=0.1, **fields)

    def weight(self, outputs: int, inputs: int) -> Input:
        return self.tensor(outputs, inputs, deviation=inputs**-0.5)

    def indices(self, *shape: int, below: int, **fields: Any) -> Input:
        return Input(shape, torch.int64, below=below, **fields)

    def inference(self, function: Callable[..., Any], *inputs: Input, **fields: Any) -> Case:
        """The case, named after the shapes of its first input and of its largest."""
        largest = max(inputs, key=lambda each: math.prod(each.shape))
        shapes = dict.fromkeys("x".join(map(str, each.shape)) for each in (inputs[0], largest))
        words = [self._family, *shapes, self._type_name]
        words += ["nhwc"] * inputs[0].is_channels_last
        words += ["symbolic"] * any(isinstance(n, Symbolic) for x in inputs for n in x.shape)
        words += ["backward"] * fields.get("has_backward", False)
        return Case(" ".join(words), self._family, function, inputs, self.dtype, **fields)

    def training(self, function: Callable[..., Any], *inputs: Input, **fields: Any) -> Case:
        """The same for a family that is also trained, so that a case may have a backward pass."""
        if self.has_backward and "flops" in fields:
            fields["flops"] *= 3
        return self.inference(function, *inputs, has_backward=self.has_backward, **fields)
