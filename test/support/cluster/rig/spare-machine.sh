# A machine as a team would bring it: a runtime, a network plugin, kubeadm and a kubelet that has not been started.

cmd_new_machine() {
  require_further_node "${1:-}"
  enter_first new-machine "$1"
  power_off "$1"
  rm -rf --one-file-system "${RUN:?}/machines/$1"
  power_on "$1"
  await "$1" test -f "$RUN/machines/$1/booted"
  (enter "$1" "$SELF" _provision)
}

# Runs on that machine.
cmd_provision() {
  # kubeadm writes to /etc/kubernetes, and the other machines share /etc with the computer.
  mkdir -p "$DISK"/{etc,etc-work,bin,kubelet.d}
  mount -t overlay etc -o "lowerdir=/etc,upperdir=$DISK/etc,workdir=$DISK/etc-work" /etc
  rm -f /etc/resolv.conf && echo "nameserver $FIRST_IP" >/etc/resolv.conf # nothing answers there
  # The enforcer knows only this cluster's pods.
  sed -i s/guarded-bridge/bridge/ "$DISK/cni/rig.conflist"
  printf '#!/bin/sh\nexec "%s" _systemctl "$@"\n' "$SELF" >"$DISK/bin/systemctl" && chmod +x "$DISK/bin/systemctl"
  cat >"$DISK/kubelet.d/machine.conf" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
$(machine_kubelet_settings)
END
  cmd_import_images
}

# A STAND-IN for systemd, as far as kubeadm uses it. It starts the kubelet with the arguments of kubeadm's own unit.
cmd_systemctl() {
  case $1 in
    stop) end kubelet ;;
    start | restart)
      end kubelet
      take_machine_cgroups
      source /var/lib/kubelet/kubeadm-flags.env
      spawn kubelet kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
        --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS \
        --config-dir="$DISK/kubelet.d" --housekeeping-interval=1m
      ;;
    is-active) live_pid "$PIDS/$2" >/dev/null && echo active ;;
  esac
}
