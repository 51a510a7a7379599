"""Standardising observations by their running mean and variance, in torch."""

import os
import zipfile
import zlib

import numpy as np
import torch

from safety_tasks._util import checks
from safety_tasks._util.files import written_whole
from safety_tasks.errors import FileFormatError

_VERSION = 1
_PRIOR_COUNT = 1e-4  # The weight of the first guess: a mean of 0 and a variance of 1.
_EPSILON = 1e-8  # Added to the variance, which is 0 for an entry that never changes.
_DAMAGE = (ValueError, TypeError, KeyError, RuntimeError, EOFError, OSError, zipfile.BadZipFile, zlib.error)


class ObservationNormalizer:
    """The running mean and variance of each entry of an observation. They follow its device.

    Args:
        size: How many entries an observation has.
        clip: Results are kept within so many standard deviations of the mean. None leaves them as they are.

    Attributes:
        mean: In double precision, (size,).
        variance: Likewise.
        count: How many observations they are of.
        frozen: While it is True, `update` changes nothing.
    """

    def __init__(self, size: int, clip: float | None = 10.0) -> None:
        self.size = checks.count("size", size, minimum=1)
        self.clip = None if clip is None else checks.positive("clip", clip)
        self.mean = torch.zeros(self.size, dtype=torch.float64)
        self.variance = torch.ones(self.size, dtype=torch.float64)
        self.count = _PRIOR_COUNT
        self.frozen = False

    def __call__(self, observations: torch.Tensor) -> torch.Tensor:
        """Standardise observations, and leave the statistics as they are.

        Args:
            observations: (..., size), on any device. An array does too.

        Returns:
            A new float32 tensor of that shape, on that device.
        """
        values = self._checked(observations)
        values = (values - self.mean) / torch.sqrt(self.variance + _EPSILON)
        if self.clip is not None:
            values = values.clamp(-self.clip, self.clip)
        return values.float()

    def update(self, observations: torch.Tensor) -> None:
        """Add observations to the statistics, unless they are `frozen`.

        Args:
            observations: (..., size), on any device.

        Raises:
            ValueError: If one is not finite, which would spoil the statistics for good.
        """
        batch = self._checked(observations).detach().reshape(-1, self.size)
        if self.frozen or not len(batch):
            return
        count = self.count + len(batch)
        share = len(batch) / count
        variance, mean = torch.var_mean(batch, dim=0, correction=0)
        if not variance.isfinite().all():
            raise ValueError("the observations must be finite, got NaN or inf")
        shift = mean - self.mean
        # New tensors, so that a failed step can put the old ones back.
        self.variance = (1 - share) * self.variance + share * variance + share * (1 - share) * shift**2
        self.mean = self.mean + share * shift
        self.count = count

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the statistics, `clip` and `frozen` to a file, whole or not at all.

        Args:
            path: Of the file, which is in NumPy's `.npz` format.
        """
        with written_whole(path) as scratch, open(scratch, "wb") as stream:
            np.savez(
                stream,
                version=_VERSION,
                mean=self.mean.cpu().numpy(),
                variance=self.variance.cpu().numpy(),
                count=self.count,
                clip=np.inf if self.clip is None else self.clip,
                frozen=bool(self.frozen),
            )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "ObservationNormalizer":
        """Read a file that `save` wrote. It runs no code from the file.

        Args:
            path: Of the file.

        Raises:
            FileFormatError: If the file is damaged, of another kind, or from a later release.
        """
        with open(path, "rb") as stream:
            try:
                with np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
                    return cls._from_arrays(arrays)
            except _DAMAGE as error:
                raise FileFormatError(f"{path}: not a saved ObservationNormalizer: {error}") from None

    @classmethod
    def _from_arrays(cls, arrays: np.lib.npyio.NpzFile) -> "ObservationNormalizer":
        checks.version(arrays["version"].item(), _VERSION)
        moments = np.array([arrays["mean"], arrays["variance"]], np.float64)
        if moments.ndim != 2 or not np.isfinite(moments).all() or (moments[1] < 0).any():
            raise ValueError("mean and variance must be finite vectors, and no variance negative")
        clip = arrays["clip"].item()
        normalizer = cls(moments.shape[1], None if clip == np.inf else clip)
        normalizer.mean, normalizer.variance = torch.from_numpy(moments)
        normalizer.count = checks.positive("count", arrays["count"].item())
        normalizer.frozen = checks.flag("frozen", arrays["frozen"].item())
        return normalizer

    def _checked(self, observations: torch.Tensor) -> torch.Tensor:
        """The observations in double precision. The statistics move to their device."""
        values = torch.as_tensor(observations, dtype=torch.float64)
        if values.shape[-1:] != (self.size,):
            raise ValueError(f"observations must have shape (..., {self.size}), got {tuple(values.shape)}")
        self.mean = self.mean.to(values.device)
        self.variance = self.variance.to(values.device)
        return values
