// Admission and validation may quote what they refuse, and an error's message ends up in statuses, Events and logs.
import type { KubeStatus } from './kube-error.ts';

const HOLDS_DATA = /^\/api\/v1\/namespaces\/[^/]+\/(secrets|configmaps)(\/|$)/;
/** With any other, only admission has looked at the content: it chooses its own status. */
const QUOTING_STATUSES = [400, 403, 422, 500];
/** Causes that Kubernetes words itself, from names and numbers alone. */
const PLAIN_CAUSES = [
  /exceeded quota: [\w .,:=/-]+$/,
  /(?<=is forbidden: )User "[^"]+" cannot \w+ resource [\w "-]+$/,
  /unable to create new content in namespace [\w-]+ because it is being terminated$/,
  /^etcdserver: [a-z :,]+$/,
  /^rpc error: code = \w+/,
  /context deadline exceeded$/,
];

/** Of the refusal to write a Secret or a ConfigMap, only the cause and the fields' names are kept. */
export function withholdData(request: { path: string; body?: unknown }, status: number, body: KubeStatus): KubeStatus {
  if (request.body === undefined || !HOLDS_DATA.test(request.path)) return body;
  const { message = '', reason, details } = body;
  const isAdmissions = /admission ?(webhook|policy)/i.test(message);
  if (!isAdmissions && !QUOTING_STATUSES.includes(status)) return body;
  const causes = details?.causes?.map(({ reason, field }) => ({ reason, field }));
  const fields = [...new Set(causes?.flatMap(({ field }) => field ?? []))].join(', ');
  const plainCause = PLAIN_CAUSES.map((cause) => cause.exec(message)?.[0]).find(Boolean);
  const detail = isAdmissions ? 'by admission control' : (plainCause ?? fields);
  return {
    reason,
    details: { ...details, causes },
    message: `${reason || `status ${status}`}${detail && ` (${detail})`}`,
  };
}
