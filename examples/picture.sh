#!/bin/sh
# Remakes docs/report.png from the sample. Run it from the repository's root; it needs Chromium and Pillow.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
.venv/bin/dar tag examples/sample.jsonl --out "$work/out"
.venv/bin/dar report "$work/out" --html "$work/report.html"
[ "$(id -u)" = 0 ] && sandbox=--no-sandbox || sandbox=
chromium --headless $sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --host-resolver-rules="MAP * ~NOTFOUND" --user-data-dir="$work/profile" \
    --hide-scrollbars --window-size=1280,1220 --screenshot="$work/report.png" "file://$work/report.html" 2>/dev/null
.venv/bin/python -c "import sys; from PIL import Image
Image.open(sys.argv[1]).convert('RGB').quantize(96, Image.Quantize.MAXCOVERAGE).save('docs/report.png', optimize=True)" "$work/report.png"
