"""The error for tensors."""

import torch

from batchla._frontend import errors


class LinAlgError(errors.LinAlgError, torch.linalg.LinAlgError):  # type: ignore[misc]
    """batchla's error, which code that was written for PyTorch catches too."""
