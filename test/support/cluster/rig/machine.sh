# A machine: its own namespaces, cgroups, disk and container runtime. node.sh makes a node of one.
# The first machine holds the control plane. The others are nested in it, and wired to its bridge lan0.

# Machine rig-node-N has the address 10.240.0.N, and its pods have 10.244.N.x.
address_of() { echo "${FIRST_IP%.*}.${1##*-}"; }
pod_prefix_of() { echo "${CLUSTER_CIDR%.*.*}.${1##*-}"; }

# The name of a machine's network namespace and cgroup. Only the first one's are seen by other clusters.
space_of() {
  if [[ $1 == "$FIRST" ]]; then echo "rig-$(printf %s "$RIG_DIR" | sha256sum | cut -c1-8)"; else echo "$1"; fi
}

# Prints "MOUNT_POINT CONTROLLERS OUR_CGROUP" for each cgroup v1 hierarchy.
hierarchies() {
  local controllers path
  while IFS=: read -r _ controllers path; do
    [[ -z $controllers ]] || echo "/sys/fs/cgroup/${controllers#name=} $controllers ${path%/}"
  done </proc/self/cgroup
}

# enter_cgroups NAME. The first machine's go below the caller's own, so the caller's limits hold for every pod.
enter_cgroups() {
  local mount path dir
  while read -r mount _ path; do
    [[ $1 == "$FIRST" ]] || path=
    dir=$mount$path/$(space_of "$1")
    [[ $1 != "$FIRST" ]] || echo "$dir" >>"$RUN/cgroups"
    mkdir -p "$dir"
    [[ ! -f $dir/cpuset.cpus ]] || cp "$mount$path"/cpuset.{cpus,mems} "$dir"
    # By default a whole machine would weigh as much as one process, and starve on a busy computer.
    [[ ! -f $dir/cpu.shares ]] || echo 6144 >"$dir/cpu.shares"
    echo $$ >"$dir/cgroup.procs"
  done <<<"$(hierarchies)"
}

remove_cgroups() {
  local dir i
  [[ ! -f $RUN/cgroups ]] || while read -r dir; do
    for ((i = 0; i < 300; i++)); do
      [[ -d $dir ]] || continue 2
      find "$dir" -depth -type d -delete 2>/dev/null || sleep 0.1
    done
    die "cannot remove $dir"
  done <"$RUN/cgroups"
}

# power_on NAME
power_on() {
  rm -rf "$RUN/machines/$1"/{pids,booted}
  spawn "$1" RIG_MACHINE="$MACHINE" RIG_DIR="$RIG_DIR" RIG_TOOLS="$RIG_TOOLS" "$SELF" _power-on "$1"
}

# The new PID namespace is what makes a stop complete: when its first process dies, all of them do.
cmd_power_on() {
  enter_cgroups "$1"
  ip netns add "$(space_of "$1")"
  [[ $1 == "$FIRST" ]] || plug_in "$1"
  RIG_MACHINE=$1 exec nsenter --net="/run/netns/$(space_of "$1")" \
    unshare --mount --uts --ipc --cgroup --pid --kill-child --mount-proc "$SELF" _boot
}

# plug_in NAME. Its MAC is fixed, so that its neighbours' ARP entries hold across a restart.
plug_in() {
  ip link add "$1" master lan0 up type veth peer eth0 address "02:00:00:00:01:0${1##*-}" netns "$1"
  ip route replace "$(pod_prefix_of "$1").0/24" via "$(address_of "$1")"
}

# power_off NAME: no process gets to say goodbye. The disk stays.
power_off() {
  end "$1"
  rm -f "$RUN/machines/$1/booted"
  [[ $1 == "$FIRST" ]] || ip link delete "$1" 2>/dev/null || true
  [[ ! -e /run/netns/$(space_of "$1") ]] || ip netns delete "$(space_of "$1")"
}

# The first process of a machine.
cmd_boot() {
  (($$ == 1)) || die "_boot is internal"
  mkdir -p "$LOG" "$DISK"
  private_mounts
  private_network
  rm -f "$RUN/$MACHINE.sock" && spawn relay node "$HERE/relay.ts" inside "$RUN/$MACHINE.sock"
  if [[ $MACHINE == "$FIRST" ]]; then start_cluster; else start_runtime; fi
  sleep infinity # bash reaps orphans while it waits
}

private_mounts() {
  local mount controllers dir setting
  # A further machine starts with a copy of the first one's mounts.
  [[ $MACHINE == "$FIRST" ]] || umount --lazy /etc/resolv.conf /run /var/lib /var/log
  # Show this namespace's own network devices, and our parent cgroup as the root of each hierarchy.
  umount -R /sys && mount -t sysfs sysfs /sys && mount -t tmpfs cgroups /sys/fs/cgroup
  hierarchies | while read -r mount controllers _; do
    mkdir "$mount" && mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$mount"
  done
  # The kubelet, containerd and CNI have paths compiled in below these.
  mount -t tmpfs run /run
  for dir in /var/lib /var/log; do mkdir -p "$DISK$dir" && mount --bind "$DISK$dir" "$dir"; done
  # The kubelet either writes these machine-wide settings or refuses to start: show it plain files.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    echo "${setting#*=}" >"/run/${setting//\//.}" && mount --bind "/run/${setting//\//.}" "/proc/sys/${setting%=*}"
  done
  # Commands run by 'exec' resolve cluster names, and nothing else.
  echo "nameserver $DNS_IP" >/run/resolv.conf && mount --bind /run/resolv.conf /etc/resolv.conf
  mount --make-rshared / # for volume propagation; unshare has already cut the tie to the outer mounts
}

private_network() {
  hostname "$MACHINE"
  ip link set lo up
  sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1 # both are per namespace
  if [[ $MACHINE == "$FIRST" ]]; then
    add_bridge lan0 "$FIRST_IP"
    ip route add "$SVC_CIDR" dev lan0 # there is no default route, and connect() needs a route before DNAT
    ip netns attach "$FIRST" $$       # so that the enforcer finds every machine by its name
  else
    ip addr add "$(address_of "$MACHINE")/24" dev eth0
    ip link set eth0 up
    ip route add default via "$FIRST_IP"
  fi
}

# add_bridge NAME ADDRESS. Its MAC is fixed, because a bridge otherwise borrows a port's and loses it with that port.
add_bridge() {
  ip link add "$1" address 02:00:00:00:00:01 up type bridge
  ip addr add "$2/24" dev "$1"
}

start_runtime() {
  mkdir -p "$DISK/cni/bin"
  ln -sf /usr/lib/cni/* "$HERE/guarded-bridge" "$DISK/cni/bin"
  cat >"$DISK/containerd.toml" <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:rig"
restrict_oom_score_adj = true # lowering an OOM score takes CAP_SYS_RESOURCE
stats_collect_period = 300
cni = { bin_dir = "$DISK/cni/bin", conf_dir = "$DISK/cni" }
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "$DISK/container.json"
END
  write_base_container_spec "$DISK/container.json"
  write_pod_network
  spawn containerd ENFORCER="$FIRST_IP:$ENFORCER_PORT" containerd --config "$DISK/containerd.toml" --log-level warn
  await containerd ctr version
  touch "$DISK/booted" # before the import, so that an image that is loaded meanwhile is not missed
  cmd_import_images
}

write_pod_network() {
  local prefix
  prefix=$(pod_prefix_of "$MACHINE")
  add_bridge cni0 "$prefix.1"
  cat >"$DISK/cni/rig.conflist" <<END
{"cniVersion": "1.0.0", "name": "rig", "plugins": [{"type": "guarded-bridge", "bridge": "cni0", "isDefaultGateway": true,
  "hairpinMode": true, "ipam": {"type": "host-local", "subnet": "$prefix.0/24", "gateway": "$prefix.1"}}]}
END
}

# enter NAME CMD...: replaces this process with CMD on a machine that was started from here.
enter() {
  local pid
  pid=$(live_pid "$PIDS/$1") || die "$1 is not running; see $LOG"
  exec nsenter --target "$(pgrep -P "$pid")" --net --mount --uts --ipc --cgroup --pid --wdns="$PWD" \
    env RIG_MACHINE="$1" RIG_DIR="$RIG_DIR" RIG_TOOLS="$RIG_TOOLS" PATH="$RUN/machines/$1/bin:$PATH" "${@:2}"
}
