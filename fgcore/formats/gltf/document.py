"""The JSON, buffers and accessors of a glTF asset."""

import base64
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from fgcore.errors import InputError
from fgcore.formats.limits import check_count, make_truncation_error

type JsonObject = dict[str, Any]

DRACO_EXTENSION = "KHR_draco_mesh_compression"
_GLB_HEADER_BYTES = 20  # including the header of the JSON chunk
_CHUNK_HEADER_BYTES = 8
_COMPONENT_DTYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5124: "<i4", 5125: "<u4", 5126: "<f4"}
_COMPONENT_COUNTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def get_extension(item: JsonObject, name: str) -> JsonObject:
    """Return the properties of the extension `name` of a glTF object; empty if it has none."""
    return (item.get("extensions") or {}).get(name, {})


def _make_version_error(version: object) -> InputError:
    return InputError(f"glTF version {version!r} is not supported; convert the file to glTF 2.0")


class Document:
    """A parsed `.gltf` or `.glb` file. External buffers are read from `directory` on first use."""

    def __init__(self, data: bytes, directory: Path) -> None:
        self._directory = directory
        self._binary_chunk: memoryview | None = None
        self._buffers: dict[int, memoryview] = {}
        if data.startswith(b"glTF"):
            version, total_bytes, json_bytes = struct.unpack_from("<4xIII", data)
            if version != 2:
                raise _make_version_error(f"{version}.0")
            json_end = _GLB_HEADER_BYTES + json_bytes
            if max(total_bytes, json_end) > len(data):
                raise make_truncation_error(max(total_bytes, json_end), "bytes", len(data))
            self._binary_chunk = memoryview(data)[json_end + _CHUNK_HEADER_BYTES :]
            data = data[_GLB_HEADER_BYTES:json_end].rstrip(b"\0")
        self.root: JsonObject = json.loads(data)
        self._check_supported()

    def _check_supported(self) -> None:
        is_version_1 = isinstance(self.root.get("meshes"), dict)  # version 2 has arrays
        version = str(self.root.get("asset", {}).get("version", "1.0" if is_version_1 else "2.0"))
        if not version.startswith("2"):
            raise _make_version_error(version[:20])
        for name in self.root.get("extensionsRequired", []):
            if "compression" in name and name != DRACO_EXTENSION:
                raise InputError(
                    f"the required extension {name[:60]!r} is not supported; export the file without it"
                )

    def get_item(self, collection: str, index: int) -> JsonObject:
        """Return an element of a top-level array such as "nodes", with a check of `index`."""
        items = self.root.get(collection, [])
        if not 0 <= index < len(items):
            raise InputError(f"index {index} is out of range for the {len(items)} {collection}")
        return items[index]

    def read_buffer_view(self, index: int) -> memoryview:
        """Return the bytes of a buffer view."""
        view = self.get_item("bufferViews", index)
        buffer_index, start = view["buffer"], view.get("byteOffset", 0)
        if buffer_index not in self._buffers:
            self._buffers[buffer_index] = self._read_buffer(self.get_item("buffers", buffer_index))
        buffer = self._buffers[buffer_index]
        if start + view["byteLength"] > len(buffer):
            raise make_truncation_error(
                start + view["byteLength"], f"bytes in buffer {buffer_index}", len(buffer)
            )
        return buffer[start : start + view["byteLength"]]

    def _read_buffer(self, buffer: JsonObject) -> memoryview:
        uri = buffer.get("uri")
        if uri is None:
            if extension := next((n for n in buffer.get("extensions", {}) if "compression" in n), None):
                raise InputError(f"{extension[:60]!r} is not supported; export the file without it")
            if self._binary_chunk is None:
                raise InputError("a buffer has no uri, and the file has no binary chunk")
            return self._binary_chunk
        if uri.startswith("data:"):
            return memoryview(base64.b64decode(uri.partition(",")[2] + "=="))
        relative_path = Path(unquote(uri).replace("\\", "/"))
        is_outside = bool(relative_path.anchor) or ".." in relative_path.parts
        if is_outside or not (self._directory / relative_path).is_file():
            raise InputError(f"the buffer {unquote(uri)[:80]!r} is not in the file's directory")
        return memoryview((self._directory / relative_path).read_bytes())

    def read_accessor(self, index: int, decoded: np.ndarray | None = None) -> np.ndarray:
        """Return an accessor as a (count, components) array; normalized integers become float32.

        `decoded` replaces the buffer view of an accessor that Draco compresses.
        """
        accessor = self.get_item("accessors", index)
        check_count(accessor["count"], "accessor elements")
        shape = (accessor["count"], _COMPONENT_COUNTS[accessor["type"]])
        if decoded is not None:
            values = decoded
        elif "bufferView" in accessor:
            values = self._read_array(accessor, accessor["componentType"], shape)
        else:
            values = np.zeros(shape, _COMPONENT_DTYPES[accessor["componentType"]])
        if sparse := accessor.get("sparse"):
            count = sparse["count"]
            rows = self._read_array(sparse["indices"], sparse["indices"]["componentType"], (count, 1))[:, 0]
            values = values.copy()
            values[rows] = self._read_array(sparse["values"], accessor["componentType"], (count, shape[1]))
        if accessor.get("normalized") and values.dtype.kind in "iu":
            return np.maximum(values / np.float32(np.iinfo(values.dtype).max), -1)
        return values

    def _read_array(self, source: JsonObject, component_type: int, shape: tuple[int, int]) -> np.ndarray:
        dtype = np.dtype(_COMPONENT_DTYPES[component_type])
        data = self.read_buffer_view(source["bufferView"])[source.get("byteOffset", 0) :]
        element_bytes = shape[1] * dtype.itemsize
        stride = self.get_item("bufferViews", source["bufferView"]).get("byteStride") or element_bytes
        if stride < 0 or (shape[0] - 1) * stride + element_bytes > len(data):
            raise InputError(f"{shape[0]:,} elements do not fit in buffer view {source['bufferView']}")
        return np.ndarray(shape, dtype, data, strides=(stride, dtype.itemsize))
