# etcd, the API server and the controller manager.

# Three ports that the system says are free: the API's, and etcd's for clients and for peers.
choose_ports() {
  node -e 'const servers = [0, 1, 2].map(() => net.createServer().listen(0, "127.0.0.1"));
    setImmediate(() => { console.log(servers.map((s) => s.address().port).join("\n")); process.exit(); })' >"$RUN/ports"
}
api_port() { sed -n 1p "$RUN/ports"; }
etcd_url() { echo "http://127.0.0.1:$(sed -n 2p "$RUN/ports")"; }

start_etcd() {
  local peer=http://127.0.0.1:$(sed -n 3p "$RUN/ports")
  spawn etcd etcd --logger=zap --log-level=warn --unsafe-no-fsync --data-dir="$RUN/etcd" \
    --listen-client-urls="$(etcd_url)" --advertise-client-urls="$(etcd_url)" \
    --listen-peer-urls="$peer" --initial-advertise-peer-urls="$peer" --initial-cluster="default=$peer"
}

start_api_server() {
  # Endpoints may not be loopback addresses, so without a node the "kubernetes" Service gets none.
  local flags=(--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
    --service-account-issuer="https://127.0.0.1:$(api_port)")
  [[ $(mode) == api ]] || flags=(--bind-address=0.0.0.0 --advertise-address="$FIRST_IP"
    --service-account-issuer=https://kubernetes.default.svc.cluster.local
    --kubelet-preferred-address-types=InternalIP --kubelet-certificate-authority="$PKI/ca.crt"
    --kubelet-client-certificate="$PKI/admin.crt" --kubelet-client-key="$PKI/admin.key")
  spawn apiserver kube-apiserver --etcd-servers="$(etcd_url)" --secure-port="$(api_port)" --profiling=false \
    --tls-cert-file="$PKI/apiserver.crt" --tls-private-key-file="$PKI/apiserver.key" --client-ca-file="$PKI/ca.crt" \
    --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction --allow-privileged \
    --service-cluster-ip-range="$SVC_CIDR" \
    --service-account-key-file="$PKI/sa.key" --service-account-signing-key-file="$PKI/sa.key" "${flags[@]}"
  await "the API server" api_ready
}

# Trying the port first spares a kubectl start at each attempt.
api_ready() { (: <>"/dev/tcp/127.0.0.1/$(api_port)") && kubectl get --raw /readyz --request-timeout=30s; }

# start_control_plane CONTROLLERS
start_control_plane() {
  start_etcd
  start_api_server
  spawn controller-manager kube-controller-manager --kubeconfig="$RUN/controller-manager.conf" --controllers="$1" \
    --secure-port=0 --leader-elect=false --use-service-account-credentials --root-ca-file="$PKI/ca.crt" \
    --service-account-private-key-file="$PKI/sa.key" --flex-volume-plugin-dir="$RUN/flex" \
    --kube-api-qps=200 --kube-api-burst=400 --node-monitor-grace-period=30s
}

# A pod is refused, or cannot mount its token, until these two exist in its namespace.
controllers_ready() { kubectl get serviceaccount/default configmap/kube-root-ca.crt; }

cmd_stop_api() {
  enter_first stop-api
  end apiserver
}

cmd_start_api() {
  enter_first start-api
  live_pid "$PIDS/apiserver" >/dev/null || start_api_server
}
