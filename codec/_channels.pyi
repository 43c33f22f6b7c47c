from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Rows = NDArray[np.float32]

def transmit(
    x: _Rows,
    y: _Rows,
    secret: int,
    normalise: bool,
    pad: Sequence[int] | None,
    noise: Sequence[int] | None,
    noise_std: float,
    threads: int,
    /,
) -> None: ...
def transmit_backward(
    x: _Rows,
    grad_y: _Rows,
    grad_x: _Rows,
    secret: int,
    normalise: bool,
    padded: bool,
    threads: int,
    /,
) -> None: ...
def receive(y: _Rows, x: _Rows, secret: int, pad: Sequence[int], threads: int, /) -> None: ...
