"""A column of boxes as SVG, with an arc from each to those that read it."""

import html
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

_COLUMNS = 76
# In pixels.
_WIDTH, _LINE, _PADDING, _GAP, _LANE = 580, 16, 10, 22, 12
# The rules are scoped, since a notebook applies them to its whole page.
_STYLE = """
.tilewright text { font: 12px monospace; fill: #1c2430; white-space: pre }
.tilewright .heading { font-weight: bold }
.tilewright .ours { fill: #e3f0fb; stroke: #2b6cb0 }
.tilewright .theirs { fill: #f3f3f3; stroke: #777; stroke-dasharray: 4 3 }
.tilewright .cut { fill: none; stroke: #c0502e; marker-end: url(#tilewright-arrow) }
"""
_ARROW = (
    '<marker id="tilewright-arrow" markerWidth="6" markerHeight="6" refX="6" refY="3" '
    'orient="auto"><path d="M0 0L6 3L0 6z" fill="#c0502e"/></marker>'
)


@dataclass(frozen=True)
class Box:
    heading: str
    details: Sequence[str]
    #: The positions of earlier boxes.
    inputs: Sequence[int]
    is_ours: bool


def _as_text(line: str) -> str:
    """XML has no way to hold control characters or lone surrogates, so they are spelt out."""
    return html.escape("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line))


def _assign_lanes(boxes: Sequence[Box]) -> dict[int, int]:
    """A lane beside the column for each box that is read by any but the next one."""
    last_readers = {source: n for n, box in enumerate(boxes) for source in box.inputs}
    lanes: dict[int, int] = {}
    ends: dict[int, int] = {}
    for source, last in sorted(last_readers.items()):
        if last > source + 1:
            lanes[source] = next((lane for lane, end in ends.items() if end <= source), len(ends))
            ends[lanes[source]] = last
    return lanes


def draw(boxes: Sequence[Box]) -> str:
    lanes = _assign_lanes(boxes)
    right = _PADDING + _WIDTH
    shapes: list[str] = []
    bottoms: list[int] = []
    top = _PADDING
    for n, box in enumerate(boxes):
        lines = [
            box.heading,
            *(row for each in box.details for row in textwrap.wrap(each, _COLUMNS)),
        ]
        height = len(lines) * _LINE + _PADDING
        shapes.append(
            f'<rect class="{"ours" if box.is_ours else "theirs"}" x="{_PADDING}" y="{top}" '
            f'width="{_WIDTH}" height="{height}" rx="5"/>'
        )
        for row, line in enumerate(lines, 1):
            kind = ' class="heading"' if row == 1 else ""
            at = f'x="{2 * _PADDING}" y="{top + row * _LINE}"'
            shapes.append(f"<text{kind} {at}>{_as_text(line)}</text>")
        for source in box.inputs:
            if source == n - 1:
                path = f"M{right // 2} {bottoms[source]}V{top}"
            else:
                lane = right + (lanes[source] + 2) * _LANE
                path = f"M{right} {bottoms[source] - _PADDING}H{lane}V{top + _PADDING}H{right}"
            shapes.append(f'<path class="cut" d="{path}"/>')
        bottoms.append(top + height)
        top += height + _GAP
    width = right + (max(lanes.values(), default=0) + 3) * _LANE
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" class="tilewright" width="{width}" '
            f'height="{top}" viewBox="0 0 {width} {top}">',
            f"<style>{_STYLE}</style>",
            f'<defs>{_ARROW}</defs><rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>",
        ]
    )
