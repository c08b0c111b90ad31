#!/usr/bin/env bash
# Copies a tenant's datastore and keys to or from a directory. The tenant's API is down meanwhile.
#
#   tenant-backup.sh save    NAMESPACE TENANT DIRECTORY
#   tenant-backup.sh restore NAMESPACE TENANT DIRECTORY
#
# HELPER_IMAGE  an image with busybox (default: the tenant's k3s image, or else docker.io/library/busybox:1.37)
set -euo pipefail
umask 077

die() { echo "tenant-backup: $*" >&2; exit 1; }
on_tenant() { kubectl -n "$namespace" "$1" "tenantcluster/$tenant" "${@:2}"; }
in_plane() { kubectl -n "$plane" "$@"; }
# A field of the API servers' pods.
of_servers() { in_plane get statefulset "$distribution" -o "jsonpath={.spec.template.spec.$1}"; }

# Where a claim holds the datastore. All else on it is made again from the keys.
datastore_on() { if [[ $1 == data-etcd-* ]]; then echo etcd; else echo server/db; fi; }

stop_control_plane() {
  on_tenant annotate --overwrite tenantplane.io/paused=true
  on_tenant wait --timeout=5m --for='jsonpath={.status.conditions[?(@.type=="Ready")].reason}=Paused'
  local server
  for server in "$distribution" etcd; do
    [[ -n $(in_plane get statefulset "$server" --ignore-not-found -o name) ]] || continue
    in_plane scale statefulset "$server" --replicas=0
    # By name, since `wait` fails on a selector that matches nothing.
    local pod
    for pod in $(in_plane get pods -l "tenantplane.io/component=$server" -o name); do
      in_plane wait --for=delete --timeout=5m "$pod"
    done
  done
}

remove_helper() { in_plane delete pod backup-helper --ignore-not-found --grace-period=1; }

# One claim at a time, since they may be in different zones.
mount_claim() {
  remove_helper
  in_plane create -f - <<END
apiVersion: v1
kind: Pod
metadata: { name: backup-helper }
spec:
  automountServiceAccountToken: false
  nodeSelector: $(of_servers nodeSelector)
  tolerations: $(of_servers tolerations)
  imagePullSecrets: $(of_servers imagePullSecrets)
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: { type: RuntimeDefault }
  volumes: [{ name: data, persistentVolumeClaim: { claimName: $1 } }]
  containers:
    - name: helper
      image: "$image"
      command: [sh, -c, 'trap exit TERM; sleep 86400 & wait']
      securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
      volumeMounts: [{ name: data, mountPath: /data }]
END
  in_plane wait --for=condition=Ready --timeout=5m pod/backup-helper
}

# `kubectl exec` can lose the end of the output when the command exits, and still report success.
download() {
  local linger
  for linger in 1 5 30; do
    in_plane exec backup-helper -- sh -eo pipefail -c "tar -C /data -cf - $1 | gzip; sleep $linger" >"$2" &&
      tar -tzf "$2" >/dev/null && return
  done
  die "$2 did not arrive whole"
}

resume() {
  remove_helper
  on_tenant annotate tenantplane.io/paused-
}

save() {
  mkdir "$directory" || die "name a directory that does not exist yet"
  trap resume EXIT
  stop_control_plane
  # Only now, when no rotation can move on.
  in_plane get secret pki -o 'jsonpath={"{"}"data":{.data}}' >"$directory/pki.json"
  for claim in $claims; do
    mount_claim "$claim"
    download "$(datastore_on "$claim")" "$directory/$claim.tar.gz"
  done
  # Written last, so that a backup that was cut short is never restored.
  echo "$contents" >"$directory/contents"
}

# Replaces all of the Secret's data, so that nothing of a later rotation stays beside the backup's keys.
restore_keys() {
  in_plane patch secret pki --type=json "$@" \
    --patch-file=<(sed '1s|^[^:]*:|[{"op":"replace","path":"/data","value":|; $s|$|]|' "$directory/pki.json")
}

restore() {
  [[ -f $directory/contents && -s $directory/pki.json ]] || die "$directory is not a complete backup"
  [[ $(<"$directory/contents") == "$contents" ]] ||
    die "the backup is of $(<"$directory/contents"), and this tenant is $contents"
  for claim in $claims; do tar -tzf "$directory/$claim.tar.gz" >/dev/null || die "$claim.tar.gz is damaged"; done
  restore_keys --dry-run=server >/dev/null

  trap 'echo "tenant-backup: the tenant stays paused. Run the restore again." >&2' EXIT
  stop_control_plane
  for claim in $claims; do
    mount_claim "$claim"
    in_plane exec -i backup-helper -- sh -eo pipefail -c \
      'rm -rf /data/server /data/etcd; gzip -dc | tar -C /data -xf -; sync' <"$directory/$claim.tar.gz"
  done
  restore_keys
  # The sync refuses a datastore other than the one that this remembers.
  kubectl -n "$namespace" delete configmap "sync-state.$tenant" --ignore-not-found
  trap resume EXIT
}

if (($# != 4)) || [[ $1 != save && $1 != restore ]]; then
  sed -n '2,/^set /s/^# \{0,1\}//p' "$0" >&2
  exit 2
fi
namespace=$2 tenant=$3 directory=$4
uid=$(on_tenant get -o 'jsonpath={.metadata.uid}')
plane=$(kubectl get namespaces -l "tenantplane.io/tenant-uid=$uid" -o 'jsonpath={.items[*].metadata.name}')
[[ -n $plane ]] || die "tenant $namespace/$tenant has no control plane yet"
claims=$(in_plane get pvc -l 'tenantplane.io/component in (k3s, etcd)' -o 'jsonpath={.items[*].metadata.name}')
[[ -n $claims ]] || die "tenant $namespace/$tenant has no volumes yet"
distribution=$(on_tenant get -o 'jsonpath={.spec.controlPlane.distribution}')
distribution=${distribution:-k3s}
if [[ $distribution == k3s ]]; then
  contents="$namespace/$tenant with volumes $claims"
  image=${HELPER_IMAGE:-$(of_servers 'containers[0].image')}
else
  contents="$namespace/$tenant on $distribution with volumes $claims"
  # Upstream's images have no shell.
  image=${HELPER_IMAGE:-docker.io/library/busybox:1.37}
fi
"$1"
