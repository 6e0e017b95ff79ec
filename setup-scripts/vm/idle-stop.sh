#!/usr/bin/env bash
# Powers the VM off once nothing has happened on it for a while: idle-stop.sh SECONDS
# An open connection is no activity, since a hub holds one for as long as it runs.
set -u
shopt -s nullglob

readonly idle_seconds=$1 run=/run/tmux-claude
readonly pause=$((idle_seconds > 150 ? 15 : idle_seconds / 10 + 1))

last_activity() {
  local terminals=(/dev/pts/[0-9]*)
  {
    # Relays touch theirs while an agent works.
    stat -c %Y "$run/active" /home/*/.tmux-claude/*/active
    # A terminal is read when somebody types.
    ((${#terminals[@]} == 0)) || stat -c %X "${terminals[@]}"
  } 2>/dev/null | sort -n | tail -n 1
}

while sleep "$pause"; do
  [[ ! -e $run/setup.status && -d /proc/$(<"$run/setup.pid") ]] && continue
  last=$(last_activity)
  echo $((${last:-0} + idle_seconds)) >"$run/stops-at"
  (($(date +%s) - ${last:-0} < idle_seconds)) || poweroff
done
