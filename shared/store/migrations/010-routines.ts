/** What `migrate` keeps track of, beside the migrations themselves. */
export const routines = /* sql */ `
create table slateplane.routines (
  only_row boolean primary key default true check (only_row),
  revision text not null
);

create table slateplane.pending_indexes (
  position int generated always as identity primary key,
  name text not null,
  definition text not null,
  replaces text,
  started_at timestamptz not null default '-infinity'
);
`;
