"""Keeping the large arrays of an object in temporary files between visits."""

import io
import itertools
import pickle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gputree.backends.arrays import Array
from gputree.backends.contract.kernels import Kernels
from gputree.distributed.part import Part

SMALLEST_FILE_CELLS = 1 << 12


class Stored(NamedTuple):
    path: Path
    dtype: np.dtype
    shape: tuple[int, ...]
    on_device: bool

    def mapped(self) -> np.ndarray:
        return np.asarray(np.memmap(self.path, self.dtype, "r+", shape=self.shape))


class SpilledPart:
    """Holds one part. A CPU works on the mapped files in place, and a GPU on copies.

    Only raw numbers go to disk: the pickle of everything else stays in memory.
    """

    def __init__(self, kernels: Kernels, stem: Path) -> None:
        self._kernels, self._stem, self._serial = kernels, stem, itertools.count()
        self._device_type = type(kernels.arrays.empty(0, kernels.arrays.xp.uint8))
        self._outline = b""
        self._files: list[Stored] = []
        self._lent: dict[int, tuple[Array, Stored]] = {}  # by the array's id

    def put(self, part: Part) -> None:
        constant = {id(array) for array in part.constants()}
        positions: dict[int, int] = {}
        earlier, self._files = self._files, []

        def file_number(value: Any) -> int | str | None:
            if value is self._kernels or value is self._kernels.arrays:
                return "kernels" if value is self._kernels else "arrays"
            is_array = isinstance(value, np.ndarray | self._device_type)
            if not is_array or value.size < SMALLEST_FILE_CELLS:
                return None
            if id(value) not in positions:
                positions[id(value)] = len(self._files)
                self._files.append(self._store(value, id(value) in constant))
            return positions[id(value)]

        outline = io.BytesIO()
        pickler = pickle.Pickler(outline)
        pickler.persistent_id = file_number  # type: ignore[method-assign,assignment]
        pickler.dump(part)
        self._outline, self._lent = outline.getvalue(), {}
        for replaced in set(earlier) - set(self._files):
            replaced.path.unlink()

    def take(self) -> Part:
        arrays = self._kernels.arrays
        held: dict[int | str, Any] = {"kernels": self._kernels, "arrays": arrays}
        for number, stored in enumerate(self._files):
            array = held[number] = (
                arrays.put(stored.mapped()) if stored.on_device else stored.mapped()
            )
            self._lent[id(array)] = array, stored
        unpickler = pickle.Unpickler(io.BytesIO(self._outline))
        unpickler.persistent_load = held.__getitem__  # type: ignore[method-assign,assignment]
        return unpickler.load()

    def _store(self, array: Array, constant: bool) -> Stored:
        on_device = not isinstance(array, np.ndarray)
        _, stored = self._lent.get(id(array), (None, None))
        if stored is not None and (constant or not on_device):
            return stored
        values = np.ascontiguousarray(self._kernels.arrays.get(array) if on_device else array)
        if stored is None:
            path = self._stem.with_suffix(f".{next(self._serial)}")
            stored = Stored(path, values.dtype, values.shape, on_device)
        try:
            stored.path.write_bytes(values.data)
        except OSError as error:
            raise OSError(
                error.errno,
                f"cannot keep the binned batches in {self._stem.parent.parent} ({error.strerror}). "
                "Free some space, or point TMPDIR to a larger disk",
            ) from error
        return stored
