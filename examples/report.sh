#!/bin/sh
# An eType II report with curl alone: sh examples/report.sh channel.bin > precoders.json
# The file is one sample of little-endian complex64, 4 UE antennas × 32 ports × 52 PRBs, in C order.
set -eu
config='columns=8&rows=2&layout=3gpp&tones=52&subband=4&scheme=etype2&combination=4&rank=2'
report=$(curl -sS --fail-with-body --data-binary "@$1" \
  -H 'Content-Type: application/octet-stream' \
  "${SEMCSI_UE_URL:-http://127.0.0.1:8001}/v1/report?shape=4,32,52&$config") ||
  { echo "$report" >&2; exit 1; }  # a refusal says why
echo "$report" >&2
curl -sS --fail-with-body --data-binary "$report" \
  "${SEMCSI_GNB_URL:-http://127.0.0.1:8002}/v1/precoders"
