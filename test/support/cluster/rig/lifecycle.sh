# Bringing a cluster up, entering it, and taking it down.

mode() { cat "$RUN/mode" 2>/dev/null || true; }

# begin MODE: exit if that cluster is already up; otherwise start clean, and clean up on failure.
begin() {
  cmd_install "$1"
  if [[ -f $RUN/ready ]] && api_ready >/dev/null 2>&1; then
    [[ $(mode) == "$1" ]] || die "an up-$(mode) cluster is running; run '$0 down' first"
    exit 0
  fi
  cmd_down
  [[ ! -e $RUN ]] || die "$RUN was not made by this script"
  mkdir -p "$LOG" && rm -rf "$LOG"/{*.log,rig-node-*} && mkdir -m 700 "$RUN" && echo "$1" >"$RUN/mode"
  trap '[[ -f $RUN/ready ]] || cmd_down' EXIT
  mkdir "$RUN/bin" && ln -s "$BIN/kubectl" "$RUN/bin"
  choose_ports
  create_pki
}

cmd_up_api() {
  begin api
  # Tests play the kubelet here, so nothing may evict pods from made-up nodes.
  start_control_plane '*,-node-lifecycle-controller,-pod-garbage-collector-controller'
  await "the controllers" controllers_ready
  touch "$RUN/ready"
}

cmd_up_node() {
  [[ $RIG_DIR/:$RIG_TOOLS/:$SELF != ?(*:)@(/run|/var/lib|/var/log)/* ]] || die "a node hides /run, /var/lib and /var/log; keep the rig elsewhere"
  begin node
  # The API has the same loopback address inside and outside, so one kubeconfig serves in both places.
  spawn api-relay node "$HERE/relay.ts" outside "$RUN/$FIRST.sock" "$(api_port)"
  power_on "$FIRST"
  await "the cluster" test -f "$RUN/ready"
}

# Runs on the first machine. What does not need the API server starts beside it.
start_cluster() {
  local second=rig-node-2 runtime
  power_on "$second"
  {
    start_runtime
    load_base_images
  } &
  runtime=$!
  start_control_plane '*'
  identity scheduler /CN=system:kube-scheduler
  spawn scheduler kube-scheduler --kubeconfig="$RUN/scheduler.conf" --secure-port=0 --leader-elect=false
  spawn volumes node "$HERE/volumes.ts" "$RUN" "$(api_port)"
  spawn enforcer node "$HERE/enforcer.ts" "$RUN" "$(api_port)" "$ENFORCER_PORT"
  wait "$runtime"
  join "$second" &
  cmd_join
  wait $!
  await "the controllers" controllers_ready
  kubectl create -f "$HERE/addons.yaml"
  await "cluster DNS" timeout 1 busybox nslookup -type=a kubernetes.default.svc.cluster.local "$DNS_IP"
  await "the nodes" kubectl wait --for=condition=Ready nodes --all
  touch "$RUN/ready"
}

cmd_exec() {
  (($#)) || die "usage: $0 exec CMD..."
  # The caller's own programs (node, above all) come before ours, except for kubectl.
  local vars=(PATH="$RUN/bin:$CALLER_PATH:$BIN:/usr/sbin:/sbin" NO_PROXY='*' no_proxy='*')
  [[ -n $(mode) ]] || die "no cluster is up"
  [[ $(mode) == node && -z $MACHINE ]] || exec env "${vars[@]}" "$@"
  enter "$FIRST" "${vars[@]}" "$@"
}

cmd_exec_on() {
  (($# > 1)) || die "usage: $0 exec-on NODE CMD..."
  enter_first exec-on "$@"
  [[ $1 != "$FIRST" ]] || exec "${@:2}"
  enter "$@"
}

# enter_first ARG...: where there are machines and we are outside them, go on as "rig.sh ARG..." on the first.
enter_first() {
  [[ $(mode) != node || -n $MACHINE ]] || cmd_exec "$SELF" "$@"
}

cmd_down() {
  [[ -f $RUN/mode ]] || return 0
  [[ -z $MACHINE ]] || die "a cluster cannot be taken down from inside"
  local file
  # The data is about to be deleted, so there is nothing to shut down gracefully.
  [[ $(mode) != node ]] || power_off "$FIRST"
  for file in "$PIDS"/*; do [[ ! -f $file ]] || end "${file##*/}"; done
  remove_cgroups
  rm -rf --one-file-system "$RUN"
}
