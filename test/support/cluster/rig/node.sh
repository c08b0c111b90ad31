# A node: a machine with a kubelet and kube-proxy of this cluster.

# Runs on the machine that joins.
cmd_join() {
  local address
  take_machine_cgroups
  address=$(address_of "$MACHINE")
  API_HOST=$FIRST_IP identity "$MACHINE" "/O=system:nodes/CN=system:node:$MACHINE" "IP:$address"
  API_HOST=$FIRST_IP identity "$MACHINE-proxy" /CN=system:kube-proxy
  cat >"$DISK/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: $address
tlsCertFile: $PKI/$MACHINE.crt
tlsPrivateKeyFile: $PKI/$MACHINE.key
authentication: {x509: {clientCAFile: "$PKI/ca.crt"}}
clusterDNS: [$DNS_IP]
clusterDomain: cluster.local
resolvConf: ""
nodeLeaseDurationSeconds: 20 # renewed every 5 s
$(machine_kubelet_settings)
END
  spawn kubelet kubelet --kubeconfig="$RUN/$MACHINE.conf" --config="$DISK/kubelet.yaml" --node-ip="$address" \
    --housekeeping-interval=1m
  await "the kubelet" kubectl --kubeconfig="$RUN/$MACHINE.conf" get node "$MACHINE"
  # The conntrack table size is shared by the whole computer; 0 leaves it alone.
  spawn proxy kube-proxy --kubeconfig="$RUN/$MACHINE-proxy.conf" --cluster-cidr="$CLUSTER_CIDR" \
    --nodeport-addresses=primary --conntrack-max-per-core=0 --oom-score-adj=0 --healthz-bind-address=127.0.0.1:10256
  await kube-proxy busybox wget -qO- http://127.0.0.1:10256/healthz
}

# In place of the caller's.
take_machine_cgroups() {
  local procs
  for procs in /sys/fs/cgroup/*/cgroup.procs; do echo $$ >"$procs"; done
}

# What any kubelet needs on a machine like this one.
machine_kubelet_settings() {
  cat <<END
failSwapOn: false
syncFrequency: 10s # how soon a changed Secret reaches its volume
localStorageCapacityIsolation: false # spares the disk scans
protectKernelDefaults: true # never write kernel settings
oomScoreAdj: 0 # this default and the next take CAP_SYS_RESOURCE
maxOpenFiles: $(ulimit -Hn)
volumePluginDir: $DISK/flex
imageGCHighThresholdPercent: 100 # a collected image could not be pulled again
evictionHard: {memory.available: 100Mi} # and no disk thresholds: the disk is shared
END
}

# join NAME: makes a node of a further machine that has been powered on.
join() {
  await "$1" test -f "$RUN/machines/$1/booted"
  (enter "$1" "$SELF" _join)
}

require_further_node() {
  [[ $(mode) == node ]] || die "there are nodes only after up-node"
  [[ $1 == rig-node-[2-9] ]] || die "name a node from rig-node-2 to rig-node-9"
}

cmd_start_node() {
  require_further_node "${1:-}"
  enter_first start-node "$1"
  if ! live_pid "$PIDS/$1" >/dev/null; then
    power_off "$1" # clears up after one that died by itself
    power_on "$1"
    join "$1"
  fi
  await "$1 to be Ready" kubectl wait --for=condition=Ready "node/$1"
}

cmd_stop_node() {
  require_further_node "${1:-}"
  enter_first stop-node "$1"
  power_off "$1"
}

cmd_policies() {
  [[ $(mode) == node && ${1:-} == @(on|off) ]] || die "usage, after up-node: $0 policies on|off"
  enter_first policies "$1"
  busybox wget -qO- "http://$FIRST_IP:$ENFORCER_PORT/$1"
}
