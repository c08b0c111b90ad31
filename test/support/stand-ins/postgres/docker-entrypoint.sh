#!/bin/sh
# A STAND-IN for the start of Docker's postgres image. It reads the same variables, and runs a real Postgres.
set -eu
mkdir -p "$PGDATA" && chmod 00700 "$PGDATA" # as the image does, since fsGroup widens it at each start
if [ ! -f "$PGDATA/PG_VERSION" ]; then
  echo "$POSTGRES_PASSWORD" >/tmp/password
  initdb --username=postgres --pwfile=/tmp/password --encoding=UTF8 --locale=C --no-sync --auth=trust
  echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
  echo "CREATE DATABASE $POSTGRES_DB" | postgres --single -c fsync=off postgres
fi
exec postgres -h '*' -k /tmp -c fsync=off
