export const traces = /* sql */ `
-- The W3C trace context with which the record was created.
alter table slateplane.records add column traceparent text;
-- Of the latest claim.
alter table slateplane.tasks add column claimed_at timestamptz;
`;
