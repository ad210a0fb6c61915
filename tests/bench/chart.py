"""A bar chart of CPU per GiB, as SVG."""

from collections.abc import Container, Mapping
from xml.sax.saxutils import escape

WIDTH, MARGIN, BARS_LEFT, LONGEST_BAR, ROW, BAR, GROUP_GAP = 720, 16, 270, 380, 18, 12, 14
INK, MUTED, ACCENT = "#1f2328", "#9aa4af", "#0b6bcb"


def label(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(text)}</text>'


def draw_chart(groups: Mapping[str, Mapping[str, float]], highlighted: Container[str]) -> str:
    scale = LONGEST_BAR / max(value for bars in groups.values() for value in bars.values())
    shapes = [label(MARGIN, 28, "Client CPU seconds per GiB (less is better)", 'font-size="15" font-weight="bold"')]
    y = 44
    for title, bars in groups.items():
        shapes.append(label(MARGIN, y + BAR - 1, title, 'font-weight="bold"'))
        for name, value in bars.items():
            colour = ACCENT if name in highlighted else MUTED
            shapes += [
                label(BARS_LEFT - 8, y + BAR - 1, name, 'text-anchor="end"'),
                f'<rect x="{BARS_LEFT}" y="{y}" width="{value * scale:.1f}" height="{BAR}" fill="{colour}"/>',
                label(BARS_LEFT + value * scale + 6, y + BAR - 1, f"{value:.3f}"),
            ]
            y += ROW
        y += GROUP_GAP
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" viewBox="0 0 {WIDTH} {y}"'
            f' font-family="sans-serif" font-size="12" fill="{INK}">',
            f'<rect width="{WIDTH}" height="{y}" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
