-- Whether this transaction has already made sure that the database has not been restored.
create or replace function slateplane.is_past_admission() returns boolean language sql stable as $$
  select current_setting('slateplane.is_admitted', true) is not distinct from 'yes'
$$;

-- The version of the classes and keys. A gateway judges calls by its own copy, and names that copy's version in each.
-- Null while changes could repeat a version, so that every call is turned back: see restores/restores.sql.
create or replace function slateplane.current_rules() returns text language plpgsql stable as $$
begin
  return (select version from slateplane.rules
          where only_row and (slateplane.is_past_admission() or instance = slateplane.instance()
                              or not slateplane.is_writable()));
end $$;

create or replace function slateplane.rules_changed() returns trigger language plpgsql as $$
begin
  update slateplane.rules set version = default;
  return null;
end $$;

create or replace trigger rules_changed after insert or update of spec, deleted_at or delete on slateplane.classes
for each row execute function slateplane.rules_changed();

create or replace trigger rules_changed after update or delete on slateplane.api_keys
for each row execute function slateplane.rules_changed();

-- A revoked key must outdate the rules even where session_replication_role turns triggers off.
alter table slateplane.api_keys enable always trigger rules_changed;
alter table slateplane.classes enable always trigger rules_changed;

-- Whether the rules and the credential by which the gateway judged a call still hold.
create or replace function slateplane.is_admitted(rules text, proof text, current_rules text) returns boolean
language sql stable as $$
  select (rules = current_rules and (proof is null or slateplane.credential_holds(proof::jsonb))) is true
$$;

-- Refuses the changes that are not admitted. They hold their class's lock, so no edit of it can follow this look.
-- A lease token may lock nothing but its own record.
create or replace function slateplane.admit_calls(calls slateplane.call[]) returns slateplane.outcome[]
language plpgsql as $$
declare
  current_rules text := slateplane.current_rules();
  call slateplane.call;
  is_admitted text := set_config('slateplane.is_admitted', case when current_rules is null then 'no' else 'yes' end, true);
  refused slateplane.outcome[] := '{}';
begin
  foreach call in array calls loop
    if not slateplane.is_admitted(call.rules, call.proof, current_rules) then
      refused := refused || slateplane.outcome_of(call.place, 'outdated');
    elsif call.lock is not null and call.proof::jsonb ? 'lease'
      and not slateplane.is_leased_record(call.proof::jsonb->'lease', call.class, call.id) then
      refused := refused || slateplane.outcome_of(call.place, 'missing');
    end if;
  end loop;
  return refused;
end $$;

-- For a read: null if it is admitted, or else its refusal.
create or replace function slateplane.admit(call jsonb, current_rules text) returns text
language sql stable as $$
  select case when not slateplane.is_admitted(call->>'rules', call->>'proof', current_rules)
         then '{"refused":"outdated"}'
         when (call->>'proof')::jsonb ? 'lease'
         then slateplane.refuse_token_read(call, (call->>'proof')::jsonb->'lease') end
$$;

create or replace function slateplane.admit(call jsonb) returns text language plpgsql stable as $$
begin
  return slateplane.admit(call, slateplane.current_rules());
end $$;

-- A read may tidy up on its way, but must not depend on that.
create or replace function slateplane.is_writable() returns boolean language sql stable as $$
  select current_setting('transaction_read_only') = 'off'
$$;
