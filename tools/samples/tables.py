"""Tables, labeled by part, and desks."""

from tools.samples.cabinets import make_drawers
from tools.samples.solids import (
    Solid,
    make_box,
    make_disc,
    make_four_legs,
    make_revolved_solid,
    make_rod,
    merge_solids,
)

PARTS = ("top", "leg", "support")
TOP, LEG, SUPPORT = range(3)


def make_table(width: float, depth: float, height: float, style: str, shelf: bool = False) -> Solid:
    x, y, underside_z = width / 2 - 0.08, depth / 2 - 0.07, height - 0.032
    top = [
        make_box(width, depth, 0.032, 0.008, 0.03).translate(z=underside_z),
        make_box(2 * x, 0.02, 0.06).translate(y=y, z=underside_z - 0.06).add_mirror_image("y"),
        make_box(0.02, 2 * y, 0.06).translate(x=x, z=underside_z - 0.06).add_mirror_image("x"),
    ]
    components = [merge_solids(top, TOP), merge_solids([make_four_legs(x, y, underside_z, 0.03, style)], LEG)]
    if shelf:
        components.append(merge_solids([make_box(2 * x, 2 * y, 0.02).translate(z=0.12)], SUPPORT))
    return merge_solids(components)


def make_pedestal_table(radius: float) -> Solid:
    profile = [(0.03, 0.14), (0.06, 0.17), (0.06, 0.28), (0.035, 0.31), (0.07, 0.4), (0.06, 0.48)]
    column = make_revolved_solid([*profile, (0.032, 0.62), (0.05, 0.67), (0.12, 0.71)], 20)
    foot = make_rod([(0.03, 0, 0.23), (0.17, 0, 0.19), (0.28, 0, 0.06), (0.38, 0, 0.02)], [0.032, 0.02])
    return merge_solids(
        [
            merge_solids([make_disc(radius, 0.032, 64).translate(z=0.71)], TOP),
            merge_solids([column, foot.repeat_about_z(4)], LEG),
        ]
    )


def make_trestle_table() -> Solid:
    trestle = [
        make_rod([(0.68, -0.32, 0.02), (0.68, 0.3, 0.7)], 0.042, 4).add_mirror_image("y"),
        *(make_box(0.08, 0.76, 0.045).translate(x=0.68, z=z) for z in (0, 0.665)),
    ]
    legs = [merge_solids(trestle).add_mirror_image(), make_box(1.46, 0.04, 0.06).translate(z=0.34)]
    return merge_solids(
        [merge_solids([make_box(1.9, 0.9, 0.045, 0.008).translate(z=0.71)], TOP), merge_solids(legs, LEG)]
    )


def make_pedestal(height: float, rows: int) -> Solid:
    """Drawers that hang from the right end of a desk's top."""
    return make_drawers(0.42, 0.62, height, rows).translate(x=0.45, z=0.72 - height)


def make_table_to_desk(step: int) -> Solid:
    """One table that gains a component at each step: a plain table at 1, a twin-pedestal desk at 6."""
    additions = [
        make_drawers(0.48, 0.6, 0.11, 1).translate(y=-0.01, z=0.61),
        make_pedestal(0.3, 2),
        make_box(1.24, 0.018, 0.46).translate(y=0.29, z=0.24),
        make_pedestal(0.4, 2).translate(z=-0.3),
        make_pedestal(0.7, 4).translate(x=-0.9),
    ]
    return merge_solids(
        [
            make_table(1.4, 0.7, 0.75, "tapered"),
            *(merge_solids([component], SUPPORT) for component in additions[: step - 1]),
        ]
    )


def make_writing_desk() -> Solid:
    return merge_solids(
        [
            make_box(1.2, 0.6, 0.025, 0.008, 0.03).translate(z=0.73),
            make_drawers(1.12, 0.54, 0.1, 1, 3).translate(z=0.63),
            make_four_legs(0.5, 0.22, 0.64, 0.026, "splayed"),
        ]
    )


def make_panel_desk(hutch: bool = False, wing: bool = False) -> Solid:
    components = [
        make_box(1.4, 0.7, 0.03, 0.006).translate(z=0.72),
        make_pedestal(0.72, 3),
        make_box(0.025, 0.64, 0.72).translate(x=-0.66),
        make_box(0.92, 0.018, 0.5).translate(-0.21, 0.28, 0.22),
    ]
    if hutch:
        components += [
            make_box(0.022, 0.26, 0.6).translate(0.67, 0.21, 0.75).add_mirror_image(),
            make_box(1.34, 0.012, 0.6).translate(0, 0.335, 0.75),
            *(make_box(1.36, 0.26, 0.02).translate(0, 0.21, z) for z in (1.1, 1.34)),
            make_box(0.018, 0.25, 0.23).translate(0.23, 0.21, 1.11).add_mirror_image(),
        ]
    if wing:
        components += [
            make_box(0.55, 0.9, 0.03, 0.006).translate(-0.425, -0.8, 0.72),
            make_box(0.5, 0.025, 0.72).translate(-0.425, -1.21),
            make_box(0.018, 0.9, 0.5).translate(-0.66, -0.76, 0.22),
        ]
    return merge_solids(components)
