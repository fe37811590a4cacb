"""Images in memory, read in place as files are, so that both go through the same readers and checks."""

import errno
import io
import os
import stat
import sys
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from MultiModalSegLib.io.formats import ending_of, stem_of
from MultiModalSegLib.messages import require
from MultiModalSegLib.storage import TitledPath

NAMELESS = "image"
_ROOT = "/in memory"  # no such folder is on disk, so no dataset.json or sidecar is found beside an image


class ImageReader:
    """Answers for a SimpleITK image as ITK's reader does for a file."""

    def __init__(self, image: sitk.Image) -> None:
        self._image = image

    def __getattr__(self, name: str) -> Any:
        return getattr(self._image, name)

    def GetNumberOfComponents(self) -> int:
        return self._image.GetNumberOfComponentsPerPixel()

    def Execute(self) -> sitk.Image:
        """Return a copy, since what was read may be changed in place."""
        copy = sitk.Image(self._image)
        copy.MakeUnique()
        return copy


class MemoryPath(TitledPath):
    """Holds a SimpleITK image, or a nibabel image as the bytes of its NIfTI file.

    Paths that are derived from it hold nothing, and behave as any other.
    """

    content: sitk.Image | bytes | None = None

    @staticmethod
    def of(content: sitk.Image | bytes, name: str, title: str) -> "MemoryPath":
        """`name` stands for a file's, and so tells the case."""
        ending = ".nii" if isinstance(content, bytes) else ".mha"
        path = MemoryPath(_ROOT, f"{id(content):x}", name, f"{name}{ending}")
        path.content, path.title = content, title
        return path

    def __format__(self, spec: str) -> str:
        return format(f"<{self.title}>" if self.title else str(self), spec)

    def is_file(self, **options: Any) -> bool:
        return self.content is not None or super().is_file(**options)

    def exists(self, **options: Any) -> bool:
        return self.content is not None or super().exists(**options)

    def stat(self, **options: Any) -> os.stat_result:
        return super().stat(**options) if self.content is None else os.stat_result([stat.S_IFREG] + [0] * 9)

    def open(self, *arguments: Any, **options: Any) -> Any:
        if isinstance(self.content, sitk.Image):
            raise OSError(errno.EINVAL, "it is no file", f"{self}")
        return super().open(*arguments, **options) if self.content is None else io.BytesIO(self.content)

    def frame(self, index: int, name: str) -> "MemoryPath":
        """One volume of a 4D image."""
        title = f"frame {index + 1} of {self.title}"
        if isinstance(self.content, bytes):
            from MultiModalSegLib.io.nifti import frame_as_file

            return MemoryPath.of(frame_as_file(self, index), name, title)
        assert self.content is not None
        count = self.content.GetSize()[-1]
        require(
            0 <= index < count, f"{self} has {count} frames, and so no frame {index + 1}.", "Check the files."
        )
        volume = self.content[:, :, :, index]
        for key in self.content.GetMetaDataKeys():
            volume.SetMetaData(key, self.content.GetMetaData(key))
        return MemoryPath.of(volume, name, title)


def itk_image_in(path: Path) -> sitk.Image | None:
    content = path.content if isinstance(path, MemoryPath) else None
    return content if isinstance(content, sitk.Image) else None


def memory_path(image: object, title: str, name: str = NAMELESS) -> MemoryPath | None:
    """Return None for what is neither a SimpleITK nor a nibabel image."""
    if isinstance(image, sitk.Image):
        return MemoryPath.of(image, name, title)
    loaded = sys.modules.get("nibabel.spatialimages")  # whoever has such an image has imported it
    if not (loaded and isinstance(image, loaded.SpatialImage)):
        return None
    from MultiModalSegLib.io.nifti import image_as_file

    file = Path(image.get_filename() or name)
    own_name = stem_of(file.name) if ending_of(file.name) else file.stem
    return MemoryPath.of(image_as_file(image, title), own_name, title)
