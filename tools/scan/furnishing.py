"""Random rooms furnished with ModelNet40 training meshes, in meters and Z-up."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import trimesh

import fgcore
from fgcore.preprocessing.pose import make_z_rotation

FLOOR, WALL = -1, -2  # instance labels of the room's own surfaces; a ceiling counts as WALL

# Ranges of width, depth and height in meters.
SIZES = {
    "chair": ((0.42, 0.65), (0.45, 0.65), (0.75, 1.1)),
    "table": ((0.7, 2.6), (0.6, 1.2), (0.68, 0.8)),
    "desk": ((1.0, 2.0), (0.55, 0.85), (0.7, 0.82)),
    "sofa": ((0.9, 2.5), (0.8, 1.05), (0.7, 1.0)),
    "bed": ((0.95, 1.9), (1.9, 2.2), (0.7, 1.25)),
    "night_stand": ((0.35, 0.6), (0.35, 0.5), (0.45, 0.75)),
    "dresser": ((0.6, 1.6), (0.4, 0.6), (0.75, 1.35)),
    "bookshelf": ((0.6, 1.8), (0.25, 0.45), (0.9, 2.1)),
    "wardrobe": ((0.6, 1.5), (0.5, 0.7), (1.6, 2.1)),
    "tv_stand": ((0.9, 1.8), (0.35, 0.55), (0.4, 0.8)),
    "toilet": ((0.38, 0.5), (0.62, 0.78), (0.68, 0.85)),
    "bathtub": ((1.4, 1.75), (0.7, 0.85), (0.4, 0.6)),
    "monitor": ((0.4, 0.7), (0.12, 0.22), (0.35, 0.5)),
}
CLUTTER_CLASSES = (
    "bottle",
    "bowl",
    "cup",
    "flower_pot",
    "glass_box",
    "lamp",
    "laptop",
    "radio",
    "vase",
    "xbox",
)
_CLASSES_WITH_BACKS = ("chair", "sofa", "bed", "toilet")
_BOX = trimesh.creation.box(bounds=[(-0.5, -0.5, 0), (0.5, 0.5, 1)])


@dataclass(frozen=True)
class Item:
    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3)
    category: str  # a key of SIZES, "clutter", "wall" or "floor"

    def transform(self, offset: tuple[float, float, float], degrees: float = 0) -> Item:
        """The item rotated about Z by `degrees`, then moved by `offset`."""
        return Item(self.vertices @ make_z_rotation(degrees).T + offset, self.faces, self.category)

    @property
    def size(self) -> np.ndarray:
        return np.ptp(self.vertices, axis=0)


def make_box(size: tuple[float, float, float], category: str = "clutter") -> Item:
    """A box that stands on the origin."""
    return Item(np.asarray(_BOX.vertices) * size, np.asarray(_BOX.faces), category)


@cache
def list_meshes(mesh_directory: Path, class_name: str) -> list[Path]:
    return sorted((mesh_directory / class_name / "train").glob("*.off"))


@cache
def load_unit_mesh(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and faces in a unit cube on the origin, with the back or a long side toward +Y."""
    shape = fgcore.load(path)
    mesh = trimesh.Trimesh(shape.points, shape.faces)
    mesh.remove_unreferenced_vertices()
    vertices = mesh.vertices - mesh.bounds.mean(axis=0)
    degrees = 90 * (mesh.extents[1] > mesh.extents[0])
    if path.parent.parent.name in _CLASSES_WITH_BACKS:
        surface = (mesh.sample(500, seed=0) - mesh.bounds.mean(axis=0)) / mesh.extents
        x, y, _ = surface[surface[:, 2] >= np.quantile(surface[:, 2], 0.85)].mean(axis=0)
        degrees = 90 * round(np.degrees(np.arctan2(x, y)) / 90)
    vertices = vertices @ make_z_rotation(degrees).T
    return vertices / np.ptp(vertices, axis=0).clip(1e-9) + (0, 0, 0.5), np.asarray(mesh.faces)


@dataclass
class RoomBuilder:
    """Fills the room [0, width] x [0, depth] with groups of furniture that may touch but do not overlap."""

    mesh_directory: Path
    random: np.random.Generator
    width: float
    depth: float
    height: float
    items: list[Item] = field(default_factory=list)
    footprints: list[np.ndarray] = field(default_factory=list)  # (2, 2) corners of each group

    def build_room(self, group_count: int, has_walls: bool, has_ceiling: bool) -> list[Item]:
        center = (self.width / 2, self.depth / 2)
        self.items.append(make_box((self.width, self.depth, 0.01), "floor").transform((*center, -0.01)))
        if has_ceiling:
            self.items.append(
                make_box((self.width, self.depth, 0.01), "wall").transform((*center, self.height))
            )
        if has_walls:
            self._add_walls()
        builders = [
            self._make_table_group,
            self._make_desk_group,
            self._make_bed_group,
            self._make_sofa_group,
        ]
        builders += [self._make_storage_group, self._make_chair_row, self._make_floor_clutter]
        weights = self.random.dirichlet([1.2, 1, 0.4, 0.6, 1.5, 0.7, 1.2])
        for index in np.sort(self.random.choice(len(builders), group_count, p=weights)):  # large ones first
            self._add_group(*builders[index]())
        return self.items

    def _add_walls(self) -> None:
        uniform = self.random.uniform
        for side in range(4):
            length = (self.width, self.depth)[side % 2]
            parts = [make_box((length, 0.1, self.height), "wall").transform((0, 0.05, 0))]
            for _ in range(self.random.integers(4)):  # pictures, doors, radiators, shelves and wall cabinets
                bottom = float(self.random.choice([0, uniform(0.8, 1.6)]))
                thickness = uniform(0.02, 0.12) if bottom == 0 or uniform() < 0.7 else uniform(0.2, 0.4)
                panel = make_box((uniform(0.4, 1.4), thickness, uniform(0.3, 2.0 - bottom)))
                parts.append(panel.transform((uniform(-0.3, 0.3) * length, -thickness / 2, bottom)))
            if uniform() < 0.85:
                self.items += [self._move_to_wall(part, side, 0, 0) for part in parts]
        if uniform() < 0.4:  # a pillar, or the corner that makes the room L-shaped
            size = (uniform(0.1, 0.4 * self.width), uniform(0.3, 0.4 * self.depth), self.height)
            self.items.append(make_box(size, "wall").transform((size[0] / 2, size[1] / 2, 0)))
            self.footprints.append(np.array([(0, 0), size[:2]]))

    def _move_to_wall(self, item: Item, side: int, position: float, distance: float) -> Item:
        """Put the item's origin `distance` in front of wall `side`, at `position` from its middle."""
        half_depth = (self.depth, self.width)[side % 2] / 2
        item = item.transform((position, half_depth - distance, 0))
        return item.transform((self.width / 2, self.depth / 2, 0), 90 * side)

    def _add_group(self, group: list[Item], wall_probability: float) -> None:
        uniform = self.random.uniform
        back = max(item.vertices[:, 1].max() for item in group)
        for _ in range(20):
            if uniform() < wall_probability:
                side = int(self.random.integers(4))
                position = uniform(-0.5, 0.5) * (self.width, self.depth)[side % 2]
                distance = back + self.random.exponential(0.04)
                placed = [self._move_to_wall(item, side, position, distance) for item in group]
            else:
                degrees = 90 * self.random.integers(4) + self.random.normal(0, self.random.choice([2, 25]))
                offset = (uniform(0, self.width), uniform(0, self.depth), 0)
                placed = [item.transform(offset, degrees) for item in group]
            vertices = np.vstack([item.vertices[:, :2] for item in placed])
            low, high = vertices.min(axis=0), vertices.max(axis=0)
            is_inside = (low >= 0).all() and (high <= (self.width, self.depth)).all()
            if is_inside and not any(
                ((low < b - 0.05) & (high > a + 0.05)).all() for a, b in self.footprints
            ):
                self.items += placed
                self.footprints.append(np.array([low, high]))
                return

    def _load_item(self, class_name: str, size: np.ndarray | None = None) -> Item:
        paths = list_meshes(self.mesh_directory, class_name)
        vertices, faces = load_unit_mesh(paths[self.random.integers(len(paths))])
        if size is None:
            size = self.random.uniform(*np.transpose(SIZES[class_name]))
        return Item(vertices * size, faces, class_name if class_name in SIZES else "clutter")

    def _make_clutter(self, max_size: float) -> Item:
        size = self.random.uniform(0.3, 1, 3) * self.random.uniform(0.15, max_size)
        if self.random.random() < 0.4:
            return make_box(tuple(size))
        return self._load_item(str(self.random.choice(CLUTTER_CLASSES)), size)

    def _add_clutter_on_top(self, item: Item, height: float | None = None) -> list[Item]:
        width, depth, top = item.size
        offsets = self.random.uniform(
            -0.38, 0.38, (self.random.poisson(self.random.uniform(0, 4) * width), 2)
        )
        return [item] + [
            self._make_clutter(0.5).transform(
                (x * width, y * depth, height or top), self.random.uniform(0, 90)
            )
            for x, y in offsets
        ]

    def _arrange_chairs(self, chair: Item, length: float, table_depth: float, degrees: float) -> list[Item]:
        """Chairs along one side of a table, from tucked under it to pulled out."""
        uniform, (width, depth, _) = self.random.uniform, chair.size
        count = max(1, int(length / (width + uniform(0.03, 0.3))))
        distance, disorder = uniform(-0.35, 0.3) * depth, uniform(0, 1)
        return [
            chair.transform(
                (position, table_depth / 2 + distance + uniform(0, 0.3) * disorder, 0),
                self.random.normal(0, 25 * disorder),
            ).transform((0, 0, 0), degrees)
            for position in (np.arange(count) + 0.5 - count / 2) * length / count
            if uniform() < 0.85
        ]

    def _make_table_group(self) -> tuple[list[Item], float]:
        table, chair = self._load_item("table"), self._load_item("chair")
        width, depth, _ = table.size
        group = self._add_clutter_on_top(table)
        for side, probability in enumerate((0.9, 0.4, 0.9, 0.4)):
            if self.random.random() < probability:
                length, across = (depth, width) if side % 2 else (width, depth)
                group += self._arrange_chairs(chair, length, across, 90 * side)
        return group, 0.15

    def _make_desk_group(self) -> tuple[list[Item], float]:
        desk = self._load_item(str(self.random.choice(["desk", "table"])))
        width, depth, height = desk.size
        group = self._add_clutter_on_top(desk) + self._arrange_chairs(
            self._load_item("chair"), 0.7, depth, 180
        )
        if self.random.random() < 0.6:
            position = (self.random.uniform(-0.25, 0.25) * width, 0.25 * depth, height)
            group.append(self._load_item("monitor").transform(position))
        return group, 0.85

    def _move_beside(self, item: Item, neighbor: Item, side: int) -> list[Item]:
        """`item` with clutter on it, to one `side` (1 or -1) of `neighbor` and flush with its back."""
        x = side * ((neighbor.size[0] + item.size[0]) / 2 + self.random.exponential(0.06))
        offset = (x, (neighbor.size[1] - item.size[1]) / 2, 0)
        return [part.transform(offset) for part in self._add_clutter_on_top(item)]

    def _make_bed_group(self) -> tuple[list[Item], float]:
        group = [bed := self._load_item("bed")]
        for side in (-1, 1)[: self.random.integers(3)]:
            group += self._move_beside(self._load_item("night_stand"), bed, side)
        return group, 1.0

    def _make_sofa_group(self) -> tuple[list[Item], float]:
        uniform, sofa = self.random.uniform, self._load_item("sofa")
        group = [sofa]
        if uniform() < 0.6:
            table = self._load_item("table", uniform((0.6, 0.45, 0.35), (1.3, 0.7, 0.52)))
            group += [part.transform((0, -uniform(0.85, 1.3), 0)) for part in self._add_clutter_on_top(table)]
        if uniform() < 0.4:
            group += self._move_beside(self._load_item("night_stand"), sofa, 1)
        return group, 0.7

    def _make_storage_group(self) -> tuple[list[Item], float]:
        class_names = ("dresser", "bookshelf", "wardrobe", "tv_stand", "night_stand", "toilet", "bathtub")
        first, second = map(self._load_item, self.random.choice(class_names, 2))
        group = [first] if first.category in ("toilet", "bathtub") else self._add_clutter_on_top(first)
        return group + (self._move_beside(second, first, 1) if self.random.random() < 0.3 else []), 0.95

    def _make_chair_row(self) -> tuple[list[Item], float]:
        chair = self._load_item("chair")
        return self._arrange_chairs(chair, self.random.uniform(0.5, 2.8), 0, 0) or [chair], 0.5

    def _make_floor_clutter(self) -> tuple[list[Item], float]:
        return [self._make_clutter(0.9)], 0.6
