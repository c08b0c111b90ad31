# A Postgres server on the first node's address, for pods to use. It goes down with the cluster.

postgres_bin() { printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1; }

cmd_postgres() {
  [[ $(mode) == node ]] || die "postgres needs up-node"
  enter_first postgres
  local data=/var/lib/rig-postgres bin
  local as_nobody=(setpriv --reuid=nobody --regid=nogroup --clear-groups) # Postgres refuses to run as root
  bin=$(postgres_bin)
  cd /
  if [[ ! -d $data ]]; then
    install -d -o nobody "$data"
    "${as_nobody[@]}" "$bin/initdb" -D "$data" -U postgres -A trust -E UTF8 --locale=C --no-sync >/dev/null
    printf 'host all all %s trust\n' "$CLUSTER_CIDR" "$LAN_CIDR" >>"$data/pg_hba.conf"
  fi
  live_pid "$PIDS/postgres" >/dev/null ||
    spawn postgres "${as_nobody[@]}" "$bin/postgres" -D "$data" -h "$FIRST_IP" -k "$data" -c fsync=off
  await Postgres "$bin/pg_isready" -h "$FIRST_IP" -U postgres
  psql -h "$FIRST_IP" -U postgres -d slateplane -c '' 2>/dev/null || createdb -h "$FIRST_IP" -U postgres slateplane
}
