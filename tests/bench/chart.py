"""The chart of docs/performance.md: an empty eval's round trip beside bare sockets."""

WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW = 640, 210, 350, 30
OURS, BASELINE = "#2a6fb0", "#a5adb5"


def round_trips(figures):
    lane, socket = figures[:2]
    bars = [
        ("aneb, on a lane", lane.measured, OURS),
        ("Bare socket echo", lane.baseline, BASELINE),
        ("aneb, on the socket", socket.measured, OURS),
        ("Bare three-process relay", socket.baseline, BASELINE),
    ]
    longest = max(timing["p50_us"] for _, timing, _ in bars)
    height = ROW * (len(bars) + 2)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
        f'width="{WIDTH}" font-family="sans-serif" font-size="14">',
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        '<text x="16" y="26" font-weight="bold">Median round trip of an empty eval</text>',
    ]
    for number, (label, timing, colour) in enumerate(bars):
        top, length = ROW * number + 44, BAR_WIDTH * timing["p50_us"] / longest
        parts += [
            f'<text x="{LABEL_WIDTH - 10}" y="{top + 15}" text-anchor="end">{label}</text>',
            f'<rect x="{LABEL_WIDTH}" y="{top}" width="{length:.1f}" height="20" fill="{colour}"/>',
            f'<text x="{LABEL_WIDTH + length + 8:.1f}" y="{top + 15}">'
            f"{timing['p50_us']:.1f} µs</text>",
        ]
    return "\n".join([*parts, "</svg>\n"])
