#!/bin/bash
# Runs three clustered daemons on this machine until Ctrl-C, and then deletes all that they wrote.
#
#   cluster.sh [FLAG...]   the flags go to every `shardfeed serve`
#
# They gossip on ports 7946 to 7948 and serve dashboards on 9464 to 9466, at ADDRESS (default 127.0.0.1).
set -euo pipefail

address=${ADDRESS:-127.0.0.1}
names=(ash beech elm)
pids=()
folder=$(mktemp -d /var/tmp/shardfeed-cluster-XXXXXX)

finish() {
    trap '' INT TERM HUP
    kill "${pids[@]}" 2>/dev/null || true
    wait
    for name in "${names[@]}"; do # A worker may have restarted one.
        shardfeed stop --forget --home "$folder/$name" >/dev/null 2>&1 || true
    done
    rm -rf "$folder"
}
trap finish EXIT
trap 'exit 0' INT TERM HUP

(umask 077 && shardfeed keygen >"$folder/cluster.key")
for i in "${!names[@]}"; do
    shardfeed serve --home "$folder/${names[i]}" --name "${names[i]}" --key-file "$folder/cluster.key" \
        --bind "$address:$((7946 + i))" --join "$address:7946" --http "$address:$((9464 + i))" "$@" \
        >"$folder/${names[i]}.log" 2>&1 &
    pids+=($!)
done

answering() { shardfeed status --json --home "$folder/$1" 2>/dev/null | grep -c '"pid":' || true; }
for name in "${names[@]}"; do
    until [ "$(answering "$name")" = "${#names[@]}" ]; do
        if [ "$(jobs -rp | wc -l)" -lt "${#names[@]}" ] || [ $SECONDS -gt 60 ]; then
            echo "the cluster did not start:" >&2
            tail -n 3 "$folder"/*.log >&2
            exit 1
        fi
        sleep 0.1
    done
done

for i in "${!names[@]}"; do
    printf '%-6s http://%s:%d  SHARDFEED_HOME=%s\n' "${names[i]}" "$address" $((9464 + i)) "$folder/${names[i]}"
done
echo "Ready. Give each worker one of these homes. Ctrl-C stops the cluster."
wait
