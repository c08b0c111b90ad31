export const issuers = /* sql */ `
alter table slateplane.issuers
  -- Beside "audience", which is all that earlier releases read.
  add column more_audiences jsonb not null default '[]',
  add column accept_client_id boolean not null default false,
  add column groups_claim text;

-- A revoked key must outdate the rules even where session_replication_role turns triggers off.
alter table slateplane.api_keys enable always trigger rules_changed;
alter table slateplane.classes enable always trigger rules_changed;
`;
