"""ATen's matrix exponential. PyTorch's own derivative of it is made of more such calls."""

from typing import Any

from batchla._frameworks.torch.direct import for_switch
from batchla._ops.functions import EXPM


def matrix_exp(a: Any) -> Any:
    return for_switch(EXPM, (a,), by_columns=0)[0]
