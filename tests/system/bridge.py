"""libane_bridge by ctypes, as the programs that were written for it use it."""

import ctypes
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p

import numpy as np

_BUFFERS = [c_int, c_void_p, c_int, c_void_p]
_MATRIX = [c_void_p, c_int, c_int, c_void_p]
_COPY = [c_void_p, c_int, c_void_p, c_size_t]
_PROTOTYPES = {
    "init": [c_int],
    "compile": [c_void_p, c_char_p, c_size_t, c_char_p, c_size_t, *_BUFFERS],
    "compile_multi_weights": [c_void_p, c_char_p, c_size_t, *[c_void_p] * 3, c_int, *_BUFFERS],
    "eval": [c_bool, c_void_p],
    "write_input": [None, *_COPY],
    "read_output": [None, *_COPY],
    "free": [None, c_void_p],
    "get_compile_count": [c_int],
    "reset_compile_count": [None],
    "build_weight_blob": [c_void_p, *_MATRIX],
    "build_weight_blob_transposed": [c_void_p, *_MATRIX],
    "build_weight_blob_int8": [c_void_p, *_MATRIX],
    "build_weight_blob_quantized": [c_void_p, *_MATRIX, c_void_p],
    "free_blob": [None, c_void_p],
}


def sizes(*values):
    """A count and an array, as two arguments."""
    return len(values), (c_size_t * len(values))(*values)


class Bridge:
    """Has each function under its name without the prefix."""

    def __init__(self, path):
        library = ctypes.CDLL(str(path))
        for name, (result, *arguments) in _PROTOTYPES.items():
            function = getattr(library, f"ane_bridge_{name}")
            function.restype = result
            function.argtypes = arguments
            setattr(self, name, function)

    def blob(self, builder, matrix, *extra):
        size = c_size_t()
        address = builder(matrix.ctypes.data, *matrix.shape, *extra, ctypes.byref(size))
        content = ctypes.string_at(address, size.value)
        self.free_blob(address)
        return content

    def write(self, kernel, index, array):
        self.write_input(kernel, index, array.ctypes.data, array.nbytes)

    def read(self, kernel, index, shape):
        array = np.full(shape, np.nan, np.float16)
        self.read_output(kernel, index, array.ctypes.data, array.nbytes)
        return array
