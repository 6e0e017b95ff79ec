// The clock of a stand-in VM, as its idle timer sees it. The timer runs unchanged, and in real time unless a test skips.

/** Run before the start-up script: the timer's `sleep` can then be cut short, and its `poweroff` leaves a mark. */
export const INSTALL_CLOCK = `
mkdir /run/clock && mkfifo /run/clock/wake
sleep() {
  [[ $0 == */idle-stop.sh ]] || { command sleep "$@"; return; }
  : >/run/clock/asleep
  read -rt "$1" <>/run/clock/wake || true
}
poweroff() { : >/run/clock/off; command poweroff; }
export -f sleep poweroff`;

const SIGNS_OF_ACTIVITY = '/run/tmux-claude/active /home/*/.tmux-claude/*/active /dev/pts/[0-9]*';

/** Makes all that has happened so many minutes older, and has the timer look. Fails if it then powers the VM off. */
export const skipScript = (minutes) => `
exec 3>/run/clock/wake
for file in ${SIGNS_OF_ACTIVITY}; do [ ! -e "$file" ] || touch -r "$file" -d '-${minutes} minutes' "$file"; done
rm /run/clock/asleep
echo >&3
until [ -e /run/clock/asleep ]; do sleep 0.02; done
[ ! -e /run/clock/off ]`;

/** Ends once a relay or a deputy has marked the VM as active within the last minute. */
export const AWAIT_MARK = 'until find /home/*/.tmux-claude/*/active -mmin -1 | grep -q .; do sleep 0.1; done';
