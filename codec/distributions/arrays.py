"""Users' arrays to float64 on the CPU, and samples back to the users' type."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from codec.errors import ArgumentError
from codec.shared.jit import Floats, Mask


def _is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def to_floats(value: Any, name: str) -> Floats:
    if _is_tensor(value):
        value = value.detach().cpu()
        value = (value.double() if value.is_floating_point() else value).numpy()
    try:
        array = np.asarray(float(value) if type(value) is int else value)
    except (ValueError, TypeError, OverflowError, RuntimeError) as error:
        raise ArgumentError(f"{name} is not an array of numbers: {error}") from error
    if array.dtype.kind not in "fiub":
        raise ArgumentError(f"{name} must hold real numbers, not {array.dtype}")
    return array.astype(np.float64, copy=False)


def describe_position(flat: int, shape: tuple[int, ...]) -> str:
    """' at position 3' or ' at position (1, 2)'; nothing for a scalar."""
    index = tuple(int(i) for i in np.unravel_index(flat, shape))
    return f" at position {index[0] if len(index) == 1 else index}" if index else ""


def require_all(good: Mask, values: Floats, name: str, rule: str) -> None:
    """Raise, naming the first position where `good` is false."""
    if not good.all():
        first = int(np.argmin(good))
        value = np.broadcast_to(values, good.shape).flat[first]
        raise ArgumentError(f"{name} {rule}, but is {value}{describe_position(first, good.shape)}")


@dataclass(frozen=True)
class ArrayType:
    """A dtype, and a torch device or None for NumPy."""

    dtype: type[np.generic]
    device: Any

    @classmethod
    def of(cls, parameters: Iterable[Any]) -> "ArrayType":
        """float32 if every array among the parameters is that or narrower, else float64."""
        narrow, device = [], None
        for value in parameters:
            if _is_tensor(value):
                narrow.append(value.is_floating_point() and value.element_size() < 8)
                if device is None or device.type == "cpu":
                    device = value.device
            elif isinstance(value, np.ndarray | np.generic):
                narrow.append(value.dtype.kind == "f" and value.dtype.itemsize < 8)
        return cls(np.float32 if narrow and all(narrow) else np.float64, device)

    def wrap(self, array: np.ndarray[Any, Any]) -> Any:
        if self.device is None:
            return array
        return sys.modules["torch"].from_numpy(array).to(self.device)
