# An agent that works on the incidents of contexts.yaml. Apply this to the tenant of tenant.yaml, not to the host.
# It holds no key: the gateway knows its pod as tenant:team-dev/dev/agents/fixer, which the role `fixer` names.
apiVersion: v1
kind: Namespace
metadata: { name: agents }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: fixer, namespace: agents }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: fixer, namespace: agents }
data:
  agent.mjs: |
    import { readFile } from 'node:fs/promises';
    import { setTimeout as delay } from 'node:timers/promises';

    async function call(method, path, body) {
      // Read each time, because the token is replaced while the pod runs.
      const token = await readFile(process.env.SLATEPLANE_TOKEN_FILE, 'utf8');
      const response = await fetch(`${process.env.SLATEPLANE_URL}/v1${path}`, {
        method,
        headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
        body: JSON.stringify(body),
      });
      if (response.status === 204) return undefined;
      const reply = await response.json();
      if (!response.ok) throw new Error(`${reply.error.code}: ${reply.error.message}`);
      return reply;
    }

    async function fix({ id, version }) {
      const record = `/classes/incidents/records/${encodeURIComponent(id)}`;
      // The fence. If the lease lapses and another agent takes over, every change that names it is refused.
      const premises = [{ field: 'remediation', version }];
      const { fields } = await call('GET', record);

      // A real agent does its work here, and renews the lease while it does.
      const finding = `Restarted the service, from ${process.env.HOSTNAME}.`;

      const sections = { goal: `Resolve ${id}.`, decisions: 'Restart.', progress: finding, open_questions: '' };
      await call('PUT', `${record}/checkpoints/fixer`, { sections, premises });
      const writes = [
        { field: 'findings', value: finding },
        { field: 'status', value: 'resolved', expected_version: fields.status.version },
      ];
      await call('PATCH', record, { writes, premises });
      await call('POST', `${record}/tasks/remediation/release`, { version, done: true });
      console.log(`resolved ${id}`);
    }

    process.on('SIGTERM', () => process.exit());
    for (;;) {
      try {
        const { identity, strength } = await call('GET', '/whoami');
        console.log(`working as ${identity} (${strength})`);
        for (;;) {
          const wanted = { where: [{ field: 'status', value: 'open' }], wait: 20 };
          const claim = await call('POST', '/classes/incidents/tasks/remediation/claim-next', wanted);
          if (claim) await fix(claim);
        }
      } catch (error) {
        console.error(error.cause?.message ?? error.message);
        await delay(2000);
      }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: fixer, namespace: agents }
spec:
  selector:
    matchLabels: { app: fixer }
  template:
    metadata:
      labels: { app: fixer }
    spec:
      serviceAccountName: fixer
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: agent
          image: docker.io/library/node:24-bookworm-slim
          command: [node, /agent/agent.mjs]
          env:
            - { name: SLATEPLANE_URL, value: "http://slateplane-gateway.slateplane-system.svc.cluster.local:8080" }
            - { name: SLATEPLANE_TOKEN_FILE, value: /var/run/secrets/slateplane/token }
          volumeMounts:
            - { name: code, mountPath: /agent }
            - { name: token, mountPath: /var/run/secrets/slateplane }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      volumes:
        - name: code
          configMap: { name: fixer }
        - name: token
          projected:
            sources:
              - serviceAccountToken: { path: token, audience: slateplane, expirationSeconds: 3600 }
