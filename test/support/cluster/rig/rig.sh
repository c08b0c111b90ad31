#!/usr/bin/env bash
# A disposable Kubernetes test cluster from distribution packages: no Docker, no registry.
#
#   check api|node       say why this machine cannot run that kind of cluster, if it cannot
#   install [node]       fetch the programs from conda-forge, and for a node from Debian too
#   up-api               etcd + API server + controller manager on 127.0.0.1
#   up-node              a cluster of two nodes that run pods, cut off from the network (root, cgroup v1)
#   exec CMD...          run CMD where the cluster is reachable, with KUBECONFIG and PATH set
#   exec-on NODE CMD...  the same, on that node
#   stop-node NODE       cut a node's power; the first one holds the control plane, and cannot be stopped
#   start-node NODE      start it again on the same disk, or add a new one: rig-node-2 to rig-node-9
#   new-machine NAME     a machine, named like a node, that is ready for `kubeadm join` to some other cluster
#   policies on|off      whether NetworkPolicies are enforced; they are at first
#   image NAME [ITEM...] load localhost/NAME:rig = busybox + programs (with their libraries) + directory trees
#   stop-api, start-api  kill the API server, and start it again on the same data and port
#   down                 stop the cluster and delete its data; programs and logs stay
#
# RIG_DIR    this cluster's directory    RIG_TOOLS  programs, shared by all clusters
# RIG_K8S    Kubernetes version
set -euo pipefail

SELF=$(realpath "${BASH_SOURCE[0]}")
HERE=$(dirname "$SELF")
: "${RIG_K8S:=1.33.4}"
RIG_DIR=$(realpath -m "${RIG_DIR:-${TMPDIR:-/tmp}/slateplane-rig}")
RIG_TOOLS=$(realpath -m "${RIG_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/slateplane/kube-$RIG_K8S}")
RUN=$RIG_DIR/cluster BIN=$RIG_TOOLS/bin
PKI=$RUN/pki
# Set on a machine, to its name. Each has its own disk, logs and process ids.
MACHINE=${RIG_MACHINE:-}
DISK=$RUN${MACHINE:+/machines/$MACHINE} LOG=$RIG_DIR/log${MACHINE:+/$MACHINE}
PIDS=$DISK/pids
FIRST=rig-node-1 FIRST_IP=10.240.0.1 ENFORCER_PORT=9099
CLUSTER_CIDR=10.244.0.0/16 SVC_CIDR=10.96.0.0/16 API_SVC_IP=10.96.0.1 DNS_IP=10.96.0.10
CALLER_PATH=$PATH
export PATH=$BIN:$PATH:/usr/sbin:/sbin KUBECONFIG=$RUN/admin.conf KUBECACHEDIR=$RUN/cache

for part in processes install pki control-plane machine node spare-machine images lifecycle; do source "$HERE/$part.sh"; done

case ${1:-} in
  check | install | up-api | up-node | exec | exec-on | stop-node | start-node | new-machine | policies | image | \
    stop-api | start-api | down | _power-on | _boot | _join | _import-images | _provision | _systemctl)
    command=${1#_}
    "cmd_${command//-/_}" "${@:2}" ;;
  *) sed -n '2,/^set /s/^# \?//p' "$SELF" >&2; exit 2 ;;
esac
