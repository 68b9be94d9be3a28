"""The bundled samples, by `class/split/name`."""

from tools.samples import chairs, rooms, tables
from tools.samples.cabinets import make_chest, make_open_night_stand
from tools.samples.solids import Solid

PARTS = {"chair": chairs.PARTS, "table": tables.PARTS}


def build_catalog() -> dict[str, Solid]:
    # Deliberately in two classes, as an example of a conflicting duplicate.
    small_chest = make_chest(0.56, 0.42, 0.68, 3)
    steps = {
        f"{'table' if step <= 3 else 'desk'}/test/table-to-desk-{step}": tables.make_table_to_desk(step)
        for step in range(1, 7)
    }
    return steps | {
        "bathtub/test/freestanding-bathtub": rooms.make_bathtub(freestanding=True),
        "bathtub/train/built-in-bathtub": rooms.make_bathtub(freestanding=False),
        "bed/test/double-bed": rooms.make_bed(1.6, headboard=1.05),
        "bed/train/single-bed": rooms.make_bed(0.95, headboard=0.95, footboard=0.68),
        "bed/train/king-bed": rooms.make_bed(1.9, headboard=1.25, footboard=0.6),
        "chair/test/spindle-armchair": chairs.make_spindle_chair(arms=True),
        "chair/test/ladder-back-chair": chairs.make_ladder_chair(4, 1.02),
        "chair/test/office-chair": chairs.make_office_chair(arms=True, back_height=0.52),
        "chair/test/lounge-chair": chairs.make_lounge_chair(),
        "chair/train/spindle-chair": chairs.make_spindle_chair(arms=False, height=0.86),
        "chair/train/carver-chair": chairs.make_ladder_chair(2, 0.9, arms=True),
        "chair/train/typist-chair": chairs.make_office_chair(arms=False, back_height=0.32),
        "chair/train/cafe-chair": chairs.make_cafe_chair(),
        "chair/train/upholstered-chair": chairs.make_upholstered_chair(),
        "desk/test/writing-desk": tables.make_writing_desk(),
        "desk/test/corner-desk": tables.make_panel_desk(wing=True),
        "desk/train/office-desk": tables.make_panel_desk(),
        "desk/train/hutch-desk": tables.make_panel_desk(hutch=True),
        "dresser/test/wide-dresser": make_chest(1.4, 0.48, 0.82, 3, 2),
        "dresser/train/tall-dresser": make_chest(0.85, 0.46, 1.25, 5),
        "dresser/train/small-chest": small_chest,
        "monitor/test/wide-monitor": rooms.make_monitor(0.62, 0.36, round_foot=False),
        "monitor/train/square-monitor": rooms.make_monitor(0.42, 0.34, round_foot=True),
        "night_stand/test/bedside-chest": small_chest,
        "night_stand/test/open-night-stand": make_open_night_stand(),
        "night_stand/train/two-drawer-night-stand": make_chest(
            0.48, 0.4, 0.56, 2, legs=0.18, style="splayed"
        ),
        "sofa/test/three-seat-sofa": rooms.make_sofa(3, arm_width=0.16, legs=0.13),
        "sofa/train/two-seat-sofa": rooms.make_sofa(2, arm_width=0.22, legs=0.06),
        "sofa/train/chaise-sofa": rooms.make_sofa(4, arm_width=0.2, legs=0.07, chaise=True),
        "table/test/pedestal-table": tables.make_pedestal_table(0.55),
        "table/test/farmhouse-table": tables.make_table(1.7, 0.9, 0.76, "turned"),
        "table/train/coffee-table": tables.make_table(1.1, 0.6, 0.44, "square", shelf=True),
        "table/train/dining-table": tables.make_table(1.5, 0.85, 0.75, "splayed"),
        "table/train/trestle-table": tables.make_trestle_table(),
        "toilet/test/long-toilet": rooms.make_toilet(0.52, tank_height=0.38),
        "toilet/train/compact-toilet": rooms.make_toilet(0.44, tank_height=0.32),
    }
