"""Writing surfaces as STL and GLB. Each file holds its own checksum, so that a changed one is kept."""

import hashlib
import re
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import trimesh

from MultiModalSegLib.data.provenance import Provenance
from MultiModalSegLib.data.task import Structure
from MultiModalSegLib.messages import require
from MultiModalSegLib.spatial.meshes import Mesh
from MultiModalSegLib.storage import whole_or_nothing

_BLANK_SEAL = b"MultiModalSeg #" + b"0" * 12
_SEAL = re.compile(rb"MultiModalSeg #[0-9a-f]{12}")
_STL_HEADER_BYTES = 80
# glTF counts in metres, with y up. A figure faces +z, so its left is +x.
_LPS_MM_TO_GLTF = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]) / 1000
_OUTER_OPACITY = 0.25


def write_stl(mesh: Mesh, path: Path, provenance: Provenance) -> None:
    header = b"SPACE=LPS; mm; %s; %s" % (_BLANK_SEAL, provenance.state_text.encode())  # Slicer reads SPACE
    content = trimesh.exchange.stl.export_stl(
        trimesh.Trimesh(mesh.vertices_lps_mm, mesh.faces, process=False)
    )
    _write_sealed(header.ljust(_STL_HEADER_BYTES) + content[_STL_HEADER_BYTES:], path)


def write_glb(
    meshes: Mapping[Structure, Mesh], see_through: Collection[str], path: Path, provenance: Provenance
) -> None:
    scene = trimesh.Scene(metadata={"checksum": _BLANK_SEAL.decode(), "made_by": str(provenance)})
    for structure, mesh in meshes.items():
        is_clear, srgb = structure.name in see_through, np.divide(structure.colour, 255)
        material = trimesh.visual.material.PBRMaterial(
            name=structure.title,
            baseColorFactor=[*trimesh.visual.color.srgb_to_linear(srgb), _OUTER_OPACITY if is_clear else 1.0],
            alphaMode="BLEND" if is_clear else "OPAQUE",
            metallicFactor=0.0,
            roughnessFactor=0.6,
        )
        visual = trimesh.visual.TextureVisuals(material=material)
        surface = trimesh.Trimesh(
            mesh.vertices_lps_mm @ _LPS_MM_TO_GLTF.T, mesh.faces, visual=visual, process=False
        )
        scene.add_geometry(surface, geom_name=structure.title)
    _write_sealed(trimesh.exchange.gltf.export_glb(scene, include_normals=True), path)


def require_replaceable(path: Path) -> None:
    content = path.read_bytes() if path.is_file() else b""
    require(
        content == _sealed(content) and (not content or _SEAL.search(content)),
        f"{path} is not as MultiModalSeg wrote it, so it is kept.",
        "Choose another folder, or delete that file.",
        code="edited-result",
        subject=str(path),
    )


def _write_sealed(content: bytes, path: Path) -> None:
    with whole_or_nothing(path) as draft:
        draft.write_bytes(_sealed(content))


def _sealed(content: bytes) -> bytes:
    digest = hashlib.sha256(_SEAL.sub(_BLANK_SEAL, content, count=1)).hexdigest()
    return _SEAL.sub(_BLANK_SEAL[:-12] + digest[:12].encode(), content, count=1)
