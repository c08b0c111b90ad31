# Starting, awaiting and ending the cluster's processes.

die() { echo "rig: $*" >&2; exit 1; }

# A pid file holds "PID START_TIME", so a recycled pid is never signalled. Zombies count as gone.
start_time() { sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" { print $20 }'; }
live_pid() {
  local pid since
  [[ -f $1 ]] && read -r pid since <"$1" && [[ -n $since && $(start_time "$pid") == "$since" ]] && echo "$pid"
}

# spawn NAME CMD...: detached, with an empty environment (no proxy settings, no ETCD_* variables).
# GOGC trades memory for less time in Go's collector.
spawn() {
  setsid env -i PATH="$PATH" GOGC=300 "${@:2}" </dev/null >>"$LOG/$1.log" 2>&1 &
  mkdir -p "$PIDS" && echo "$! $(start_time $!)" >"$PIDS/$1"
  disown
}

# end NAME: kill it, and wait until it is gone.
end() {
  local pid i
  if pid=$(live_pid "$PIDS/$1"); then
    # A machine's first process is the child of unshare, which exits once the whole namespace is empty.
    [[ $1 != rig-node-* ]] || pid=$(pgrep -P "$pid" || echo "$pid")
    kill -KILL "$pid" 2>/dev/null || true
    for ((i = 0; i < 600; i++)); do live_pid "$PIDS/$1" >/dev/null || break; sleep 0.1; done
    ((i < 600)) || die "process $pid does not exit"
  fi
  rm -f "$PIDS/$1"
}

# await WHAT CMD...: retry for five minutes, or until one of our processes has died.
await() {
  local deadline=$((SECONDS + 300)) file name
  until "${@:2}" >/dev/null 2>&1; do
    for file in "$PIDS"/*; do
      name=${file##*/}
      # One whose file has just gone was stopped on purpose.
      live_pid "$file" >/dev/null || [[ ! -f $file ]] || die "$name exited: $(tail -n 5 "$LOG/$name.log")"
    done
    ((SECONDS < deadline)) || die "timed out waiting for $1; see $LOG"
    sleep 0.3
  done
}
