#!/bin/sh
# A bundle's feedback with curl alone: sh examples/curl.sh pilots.bin
# The file is one sample of little-endian complex64, 64 antennas × 43 pilots, in C order.
set -eu
feedback=$(curl -sS --fail-with-body --data-binary "@$1" \
  -H 'Content-Type: application/octet-stream' \
  "${SEMCSI_UE_URL:-http://127.0.0.1:8001}/v1/encode?shape=64,43&layout=3gpp") ||
  { echo "$feedback" >&2; exit 1; }  # a refusal says why
curl -sS --fail-with-body --data-binary "$feedback" \
  "${SEMCSI_GNB_URL:-http://127.0.0.1:8002}/v1/beam?top_k=3"
