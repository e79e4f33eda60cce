#!/bin/bash
set -euo pipefail

# Only Hearth's curl may be given these URLs, and even a fault in it would end at a closed port of this machine.
[[ $(command -v curl) == */tools/bin/curl ]]
export http_proxy=http://127.0.0.1:1 no_proxy=127.0.0.1 NO_PROXY=127.0.0.1
attributes=http://metadata.google.internal/computeMetadata/v1/instance/attributes
echo "by curl: $(curl -fsS -H 'Metadata-Flavor: Google' "$attributes/greeting")"
curl -fs "$attributes/absent" || echo "absent by curl: $?"
/usr/share/google/get_metadata_value attributes/absent || echo "absent: $?"
echo "cluster: $(/usr/share/google/get_metadata_value attributes/dataproc-cluster-name)"

for path in /etc/passwd /usr/bin/env "$(readlink -f "$JAVA_HOME")" "$(readlink -f /usr/lib/spark/python)"; do
  [[ -e $path && ! -w $path ]]
done
echo "the host is read-only"

mkdir /tmp/fetched
gsutil -m cp -r gs://tests/tree /tmp/fetched
echo "fetched: $(cat /tmp/fetched/tree/a/b.txt) $(gsutil cat gs://tests/tree/c.txt)"
gsutil cp /tmp/fetched/tree/c.txt gs://tests/uploaded/
sleep 1000 &
