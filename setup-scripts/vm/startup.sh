#!/usr/bin/env bash
# Runs as root at every boot of a VM: startup.sh IDLE_SECONDS dev|image [options of claude-dev-setup.sh]
set -uo pipefail

readonly idle_seconds=$1 purpose=$2
shift 2
readonly here=${0%/*} run=/run/tmux-claude log=/var/log/tmux-claude-setup.log

install -d -m 755 "$run"
install -m 666 /dev/null "$run/active"
rm -f "$run/setup.status"
: >"$log"
echo $$ >"$run/setup.pid"

# Before anything that can fail, so that a VM whose set-up breaks still stops.
watcher=(/bin/bash "$here/idle-stop.sh" "$idle_seconds")
systemd-run --quiet --unit tmux-claude-idle-stop --property Restart=on-failure "${watcher[@]}" 2>/dev/null ||
  setsid --fork flock --nonblock "$run/idle-stop.lock" "${watcher[@]}" </dev/null &>/dev/null

# For projects whose policy forbids guest attributes.
for key in /etc/ssh/ssh_host_*_key.pub; do
  [[ ! -f $key ]] || echo "tmux-claude-host-key: $(cut -d ' ' -f 1,2 "$key")"
done

set_up() {
  HOME=/root timeout 30m bash "$here/claude-dev-setup.sh" "$@" || return
  [[ $purpose != image ]] || bash "$here/scrub.sh" --on-a-builder
}
set_up "$@" 2>&1 | tee -a "$log"
status=$?

# Deputies go on by themselves, each as the user whose home it is in. Their instances must outlive them.
for start in /home/*/.tmux-claude/*/deputy/start; do
  [[ -f $start ]] || continue
  user=$(cut -d / -f 3 <<<"$start")
  systemd-run --quiet --uid "$user" --property KillMode=process /bin/sh "$start" 2>/dev/null ||
    setsid --fork runuser -u "$user" -- /bin/sh "$start" </dev/null &>/dev/null
done

touch "$run/active"
echo "$status" >"$run/setup.status"
echo "tmux-claude-setup-status: $status"
