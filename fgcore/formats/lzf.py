"""The LZF compression of PCD files."""

import numpy as np

from fgcore.system.jit import compile_kernel

MAX_RATIO = 88  # a 3-byte back reference expands to at most 264 bytes


@compile_kernel()
def decompress_lzf(compressed: np.ndarray, output: np.ndarray) -> bool:
    """Fill the uint8 array `output`, and return whether `compressed` is valid and has exactly that size."""
    input_offset = output_offset = 0
    while input_offset < len(compressed):
        control = compressed[input_offset] + 0  # widened from uint8 to prevent overflow
        input_offset += 1
        if control < 32:
            source, start, length = compressed, input_offset, control + 1
            input_offset += length
            if input_offset > len(compressed):
                return False
        else:
            length = (control >> 5) + 2
            if input_offset + (length == 9) >= len(compressed):
                return False
            if length == 9:
                length += compressed[input_offset]
                input_offset += 1
            source, start = output, output_offset - ((control & 31) << 8) - compressed[input_offset] - 1
            input_offset += 1
        if start < 0 or output_offset + length > len(output):
            return False
        for offset in range(length):  # a copy may overlap itself
            output[output_offset + offset] = source[start + offset]
        output_offset += length
    return output_offset == len(output)
