#!/usr/bin/env python3
"""Runs a command in tmux and saves its screen as PNG. Needs tmux, rsvg-convert and DejaVu Sans Mono.

These make the pictures in assets/, with S=target/release/sparktop and TOUR="tour -p 2 --stage-ms 2000":

    scripts/screenshot.py --size 120x36 --wait 14 --keys "1 1 1 3 7" --frames 5 assets/tour.gif -- \\
        $S watch $TOUR --interval 150ms --theme dark
    scripts/screenshot.py --size 144x42 --zoom 1.25 --wait 17 assets/overview.png -- $S watch $TOUR --interval 150ms --theme dark
    scripts/screenshot.py --size 160x46 --zoom 1.1 --wait 6 --keys "r 3" assets/sparks.png -- \\
        $S watch fib -p 2 --interval 150ms --theme dark
    $S watch mixed -p 3 --duration 1s --trace mixed.eventlog
    scripts/screenshot.py --size 144x42 --wait 2 --keys "6 + +" assets/timeline.png -- $S replay mixed.eventlog --theme dark

top.png is of bare `$S --theme dark` at 120x26, in a pid namespace with a few of the programs of clinic/unmodified.

A picture whose name ends in .gif is an animation, for which ImageMagick is needed too.

Braille, blocks and lines are drawn as shapes, as good terminals do, because fonts leave gaps.
"""

import argparse
import html
import os
import re
import shlex
import subprocess
import tempfile
import time
import unicodedata

W, H, MARGIN = 9, 18, 12
FRAME_SECONDS = 0.35
DARK, LIGHT = ("#d5d9e2", "#15171e"), ("#22262e", "#ffffff")
BASIC = "000 c33 3a3 b90 46e b4b 2aa ccc 777 f55 5d5 dd5 79f f7f 5dd fff".split()
# The arms that leave the middle of a cell: left, right, up, down.
ARMS = {"─": "lr", "│": "ud", "┬": "lrd", "├": "udr", "┤": "udl"}
CORNERS = {"╭": (1, 1), "╮": (-1, 1), "╰": (1, -1), "╯": (-1, -1)}
# Left, top, width and height, as shares of a cell.
BOXES = {"━": (0, 0.39, 1, 0.22), "╸": (0, 0.39, 0.5, 0.22), "╍": (0.2, 0.39, 0.6, 0.22)}
BOXES |= {"┃": (0.33, 0, 0.33, 1), "▌": (0, 0, 0.5, 1)}
BOXES |= {block: (0, 1 - n / 8, 1, n / 8) for n, block in enumerate("▁▂▃▄▅▆▇█", 1)}
SHADES = {"░": 0.25, "▒": 0.5, "▓": 0.75}
DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


def indexed(n):
    if n < 16:
        return "#" + BASIC[n]
    if n >= 232:
        return "#" + f"{8 + 10 * (n - 232):02x}" * 3
    levels = [(n - 16) // step % 6 for step in (36, 6, 1)]
    return "#" + "".join(f"{level and 55 + 40 * level:02x}" for level in levels)


def restyle(style, parameters):
    """Applies one SGR sequence. The dashboard sets no backgrounds."""
    codes = (int(code or 0) for code in parameters.split(";"))
    for code in codes:
        if code == 0:
            style.clear()
        elif code == 38 and next(codes) == 2:
            style["fg"] = "#" + "".join(f"{next(codes):02x}" for _ in range(3))
        elif code == 38:
            style["fg"] = indexed(next(codes))
        elif 30 <= code <= 37:
            style["fg"] = indexed(code - 30)
        elif code in (1, 2, 7):
            style[{1: "bold", 2: "dim", 7: "reverse"}[code]] = True
        for name in {22: ["bold", "dim"], 27: ["reverse"], 39: ["fg"]}.get(code, []):
            style.pop(name, None)


def box(x, y, shares, fill, opacity=1):
    left, top, width, height = shares
    return (
        f'<rect x="{x + left * W}" y="{y + top * H}" width="{width * W}" height="{height * H}" '
        f'fill="{fill}" opacity="{opacity}" shape-rendering="crispEdges"/>'
    )


def glyph(symbol, x, y, colour, bold):
    cx, cy = x + W / 2, y + H / 2
    stroke = f'fill="none" stroke="{colour}"'
    if symbol in BOXES or symbol in SHADES:
        return box(x, y, BOXES.get(symbol, BOXES["█"]), colour, SHADES.get(symbol, 1))
    if symbol in ARMS:
        ends = {"l": f"H{x}", "r": f"H{x + W}", "u": f"V{y}", "d": f"V{y + H}"}
        path = "".join(f"M{cx} {cy}{ends[arm]}" for arm in ARMS[symbol])
        return f'<path d="{path}" {stroke}/>'
    if symbol in CORNERS:
        dx, dy = CORNERS[symbol]
        curve = f"M{cx + dx * W / 2} {cy}Q{cx} {cy} {cx} {cy + dy * W / 2}V{cy + dy * H / 2}"
        return f'<path d="{curve}" {stroke}/>'
    if "\u2800" <= symbol <= "\u28ff":
        return "".join(
            f'<circle cx="{x + (dx + 0.5) * W / 2}" cy="{y + (dy + 0.5) * H / 4}" r="1.6" fill="{colour}"/>'
            for bit, (dx, dy) in enumerate(DOTS)
            if ord(symbol) >> bit & 1
        )
    weight = "bold" if bold else "normal"
    return f'<text x="{x}" y="{y + 14}" fill="{colour}" font-weight="{weight}">{html.escape(symbol)}</text>'


def svg(screen, columns, rows, foreground, background):
    parts, style = [], {}
    for row, line in enumerate(screen.split("\n")):
        x, y = MARGIN, MARGIN + row * H
        for parameters, symbol in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            if not symbol:
                restyle(style, parameters)
                continue
            colour = style.get("fg", "#858585" if style.get("dim") else foreground)
            if style.get("reverse"):
                parts.append(box(x, y, BOXES["█"], colour))
                colour = background
            if symbol != " ":
                parts.append(glyph(symbol, x, y, colour, style.get("bold")))
            x += W * (2 if unicodedata.east_asian_width(symbol) in "WF" else 1)
    size = f'width="{columns * W + 2 * MARGIN}" height="{rows * H + 2 * MARGIN}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="DejaVu Sans Mono" font-size="14.9">'
        f'<rect {size} rx="10" fill="{background}"/>{"".join(parts)}</svg>'
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", default="160x50", help="COLUMNSxROWS")
    parser.add_argument("--wait", type=float, default=5, help="seconds before the first picture")
    parser.add_argument("--keys", default="", help="a picture after each of these tmux keys, with spaces between")
    parser.add_argument("--frames", type=int, default=12, help="in an animation, the pictures for each key")
    parser.add_argument("--light", action="store_true", help="on a light background")
    parser.add_argument("--zoom", default="1")
    parser.add_argument("picture", help="with --keys, {} stands for the picture's number")
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    columns, rows = options.size.split("x")

    def tmux(*arguments):
        server = ["tmux", "-u", "-f", os.devnull, "-L", f"screenshot-{os.getpid()}"]
        return subprocess.check_output([*server, *arguments], encoding="utf-8")

    command = shlex.join(["env", "COLORTERM=truecolor", "LC_ALL=C.UTF-8", *options.command])
    tmux("new-session", "-d", "-x", columns, "-y", rows, command)
    is_animation, screens = options.picture.endswith(".gif"), []
    try:
        time.sleep(options.wait)
        for key in options.keys.split() or [None]:
            if key:
                tmux("send-keys", key)
            for _ in range(options.frames if is_animation else 1):
                time.sleep(FRAME_SECONDS if is_animation else 0.6)
                screens.append(tmux("capture-pane", "-e", "-p", "-N"))
    finally:
        tmux("kill-server")

    # Only now, so that drawing takes no CPU from the program.
    with tempfile.TemporaryDirectory() as folder:
        name = f"{folder}/{{}}.png" if is_animation else options.picture
        files = [name.format(number) for number in range(1, len(screens) + 1)]
        for screen, file in zip(screens, files):
            drawing = svg(screen, int(columns), int(rows), *(LIGHT if options.light else DARK))
            subprocess.run(["rsvg-convert", "-z", options.zoom, "-o", file], input=drawing.encode(), check=True)
        if is_animation:
            flat = ["-background", DARK[1], "-alpha", "remove", "+dither", "-colors", "96", "-layers", "optimize"]
            delay = str(round(100 * FRAME_SECONDS))
            subprocess.run(["convert", "-delay", delay, *files, *flat, options.picture], check=True)


if __name__ == "__main__":
    main()
