"""A safetensors file as arrays that stay on disk. A multilingual backbone would otherwise fill 470 MB of memory."""

from pathlib import Path

import ml_dtypes
import numpy as np
import orjson
from safetensors import safe_open

from hatesift_models.arrays import Weights

_LENGTH_BYTES = 8  # The file starts with the length of its header.
_TYPES = {"F64": np.float64, "F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16, "U8": np.uint8}


def map_arrays(path: Path) -> Weights:
    """Tensors of other types hold no weights, and are left out. A change to an array never reaches the file."""
    with safe_open(path, "numpy") as checked:  # It refuses a header that does not fit the file.
        names = checked.keys()
    content = np.asarray(np.memmap(path, np.uint8, mode="c"))
    header_end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES].tobytes(), "little")
    header = orjson.loads(content[_LENGTH_BYTES:header_end].tobytes())
    data = content[header_end:]

    arrays = {}
    for name in names:
        entry = header[name]
        if entry["dtype"] in _TYPES:
            start, end = entry["data_offsets"]
            arrays[name] = data[start:end].view(_TYPES[entry["dtype"]]).reshape(entry["shape"])
    return arrays
