"""Chairs, labeled by part."""

import numpy as np

from tools.samples.solids import (
    Solid,
    make_bent_board,
    make_box,
    make_disc,
    make_four_legs,
    make_revolved_solid,
    make_rod,
    merge_solids,
)

PARTS = ("back", "seat", "leg", "arm")


def make_chair(*parts: list[Solid]) -> Solid:
    """Merge the components of each part, given in the order of PARTS."""
    return merge_solids(
        merge_solids(components, label) for label, components in enumerate(parts) if components
    )


def make_spindle_chair(arms: bool, height: float = 0.98) -> Solid:
    back = [make_bent_board(0.54, 0.085, 0.024, 0.06).rotate("x", -12).translate(y=0.32, z=height - 0.03)]
    for lateral in np.linspace(-1, 1, 7):
        foot = (0.19 * lateral, 0.2 - 0.04 * lateral**2, 0.45)
        head = (0.235 * lateral, 0.315 - 0.045 * lateral**2, height - 0.05)
        back.append(
            make_rod([foot, head], np.array([0.009, 0.012, 0.009, 0.007]) * (1.5 if abs(lateral) == 1 else 1))
        )
    seat = [make_box(0.5, 0.48, 0.042, 0.016, 0.11).translate(z=0.42)]
    legs = [
        make_rod(
            [(0.24, y * 0.24, 0), (0.17, y * 0.15, 0.425)], [0.012, 0.018, 0.023, 0.021, 0.016], 12
        ).add_mirror_image()
        for y in (-1, 1)
    ]
    legs.append(
        make_rod(
            [(0.21, -0.2, 0.18), (0.21, 0.2, 0.18)], [0.008, 0.013, 0.015, 0.013, 0.008]
        ).add_mirror_image()
    )
    legs.append(make_rod([(-0.21, 0, 0.18), (0.21, 0, 0.18)], [0.008, 0.012, 0.014, 0.012, 0.008]))
    armrest_path = [(0.21, 0.225, 0.68), (0.265, 0.1, 0.675), (0.285, -0.05, 0.675), (0.28, -0.2, 0.67)]
    arm = [make_rod(armrest_path, [0.016, 0.02, 0.024, 0.029, 0.034, 0.026], 12, flatten=0.45)]
    arm += [
        make_rod([(0.22, y, 0.455), (x, y - 0.02, 0.67)], [0.01, 0.015, 0.011, 0.008])
        for x, y in [(0.28, -0.12), (0.275, 0.03)]
    ]
    return make_chair(back, seat, legs, [merge_solids(arm).add_mirror_image()] if arms else [])


def make_ladder_chair(slats: int, height: float, arms: bool = False) -> Solid:
    back = [
        make_rod(
            [(0.19, 0.19, 0.45), (0.19, 0.21, 0.7), (0.19, 0.27, height)], [0.025, 0.02], 4
        ).add_mirror_image()
    ]
    for z in np.linspace(height - 0.05, 0.6, slats):
        y = np.interp(z, [0.45, 0.7, height], [0.19, 0.21, 0.265]) + 0.025
        back.append(
            make_bent_board(0.38, 0.2 / slats + 0.01, 0.014, 0.028).rotate("x", -8).translate(y=y, z=z)
        )
    seat = [
        make_box(0.45, 0.44, 0.035, 0.014, 0.04).translate(y=-0.01, z=0.435),
        make_box(0.4, 0.39, 0.05).translate(z=0.39),
    ]
    legs = [
        make_rod([(0.19, -0.185, 0), (0.19, -0.185, 0.4)], [0.018, 0.026], 4),
        make_rod([(0.19, 0.25, 0), (0.19, 0.2, 0.22), (0.19, 0.19, 0.44)], [0.019, 0.025], 4),
        make_rod([(0.19, -0.185, 0.17), (0.19, 0.21, 0.17)], 0.013, 4),
    ]
    arm = [
        make_box(0.05, 0.42, 0.022, corner=0.02).translate(0.215, 0.01, 0.66),
        make_rod([(0.21, -0.15, 0.46), (0.215, -0.16, 0.66)], 0.018, 4),
    ]
    stretcher = make_rod([(-0.19, 0, 0.17), (0.19, 0, 0.17)], 0.013, 4)
    return make_chair(
        back,
        seat,
        [merge_solids(legs).add_mirror_image(), stretcher],
        [merge_solids(arm).add_mirror_image()] if arms else [],
    )


def make_office_chair(arms: bool, back_height: float) -> Solid:
    back = [
        make_bent_board(0.45, back_height, 0.06, 0.045)
        .rotate("x", -9)
        .translate(y=0.28, z=0.58 + back_height / 2),
        make_rod([(0, 0.15, 0.44), (0, 0.28, 0.48), (0, 0.31, 0.72)], 0.035, 8, flatten=0.35),
    ]
    seat = [make_box(0.49, 0.48, 0.08, 0.032, 0.12).translate(z=0.44)]
    spoke = make_rod([(0.02, 0, 0.14), (0.17, 0, 0.115), (0.32, 0, 0.075)], [0.026, 0.016], 8)
    caster = make_disc(0.03, 0.04, 12).rotate("x", 90).translate(0.31, 0.02, 0.03)
    column = make_revolved_solid(
        [(0.035, 0.09), (0.035, 0.26), (0.02, 0.27), (0.02, 0.4), (0.08, 0.42), (0.08, 0.44)], 16
    )
    arm = [
        make_rod([(0.22, 0.04, 0.46), (0.29, 0.04, 0.51), (0.29, 0.04, 0.67)], 0.015),
        make_box(0.07, 0.27, 0.028, 0.012, 0.03).translate(0.29, 0, 0.665),
    ]
    return make_chair(
        back,
        seat,
        [merge_solids([spoke, caster]).repeat_about_z(5), column],
        [merge_solids(arm).add_mirror_image()] if arms else [],
    )


def make_lounge_chair() -> Solid:
    back = [make_box(0.56, 0.12, 0.54, 0.045).rotate("x", -17).translate(y=0.23, z=0.38)]
    seat = [
        make_box(0.57, 0.56, 0.12, 0.045).translate(y=-0.03, z=0.3),
        make_box(0.6, 0.58, 0.04).translate(z=0.26),
    ]
    arm = [
        make_box(0.07, 0.66, 0.026, 0.011, 0.03).translate(0.32, 0.01, 0.56),
        *(make_rod([(0.305, y, 0.28), (0.32, 0.95 * y, 0.565)], [0.022, 0.016]) for y in (-0.26, 0.27)),
    ]
    return make_chair(
        back,
        seat,
        [make_four_legs(0.28, 0.26, 0.27, 0.024, "splayed")],
        [merge_solids(arm).add_mirror_image()],
    )


def make_cafe_chair() -> Solid:
    def make_hoop(width: float, top: float) -> Solid:
        side = [
            (0.75 * width, 0.16, 0.45),
            (width, 0.2, 0.45 + 0.55 * top),
            (0.75 * width, 0.24, 0.45 + 0.9 * top),
        ]
        return make_rod([*side, (0, 0.265, 0.45 + top), *((-x, y, z) for x, y, z in reversed(side))], 0.013)

    leg = make_rod([(0.19, 0.19, 0), (0.15, 0.15, 0.2), (0.13, 0.13, 0.43)], [0.011, 0.017])
    brace = make_rod([(-0.145, 0.145, 0.26), (0, 0.17, 0.26), (0.145, 0.145, 0.26)], 0.009, 8)
    seat = [make_disc(0.215, 0.04).translate(z=0.42)]
    return make_chair(
        [make_hoop(0.2, 0.45), make_hoop(0.1, 0.35)], seat, [merge_solids([leg, brace]).repeat_about_z(4)]
    )


def make_upholstered_chair() -> Solid:
    back = [make_bent_board(0.46, 0.56, 0.06, 0.03).rotate("x", -8).translate(y=0.245, z=0.73)]
    seat = [make_box(0.46, 0.48, 0.11, 0.03).translate(z=0.37)]
    return make_chair(back, seat, [make_four_legs(0.19, 0.2, 0.38, 0.021, "tapered")])
