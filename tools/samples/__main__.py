"""`python -m tools.samples [OUTPUT_DIRECTORY]` writes the bundled samples, the same bytes each time."""

import json
import sys
from pathlib import Path

import numpy as np

from fgcore.datasets.description import DESCRIPTION_FILE
from tools.samples.catalog import PARTS, build_catalog
from tools.samples.solids import Solid

TERMS = "Synthetic furniture generated for fgviewer. It shows the tools and backs no accuracy claim."


def encode_ply(solid: Solid, has_labels: bool) -> bytes:
    """Binary PLY with 16-bit indices, which keeps the package small."""
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment {TERMS}",
        f"element vertex {len(solid.points)}",
        *(f"property float {axis}" for axis in "xyz"),
        *(["property uchar label"] if has_labels else []),
        f"element face {len(solid.faces)}",
        "property list uchar ushort vertex_indices",
        "end_header\n",
    ]
    vertices = np.zeros(len(solid.points), [("xyz", "<f4", 3), ("label", "u1", (int(has_labels),))])
    # Rounding hides the last bits of sine and cosine, which differ between machines; adding 0 clears -0.
    vertices["xyz"], vertices["label"] = np.round(solid.points + 1e-9, 5) + 0, solid.labels[:, None]
    faces = np.zeros(len(solid.faces), [("count", "u1"), ("corners", "<u2", 3)])
    faces["count"], faces["corners"] = 3, solid.faces
    return "\n".join(header).encode() + vertices.tobytes() + faces.tobytes()


def write_samples(output_directory: Path) -> None:
    for name, solid in build_catalog().items():
        path = output_directory / f"{name}.ply"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_ply(solid, has_labels=name.partition("/")[0] in PARTS))
    parts = {category: dict(enumerate(names)) for category, names in PARTS.items()}
    description = {"version": 1, "up": "z", "terms": TERMS, "parts": parts}
    (output_directory / DESCRIPTION_FILE).write_text(json.dumps(description, indent=2) + "\n", newline="\n")


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2] / "assets" / "samples")
