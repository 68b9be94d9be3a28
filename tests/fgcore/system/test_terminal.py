from fgcore.system.terminal import escape_control_characters


def test_control_characters_become_visible_and_other_text_is_unchanged():
    assert escape_control_characters("\x1b[2J\x9b\n\u202e椅 é\\") == r"\x1b[2J\x9b\n\u202e椅 é" + "\\"
