/** Also what the test cluster calls its stand-in for that image. */
export const POSTGRES_IMAGE = 'docker.io/library/postgres:15-bookworm';
export const POSTGRES = 'postgres';
const IMAGE_USER = 999;

/** One Postgres on one volume, without TLS or backups: enough for a trial. Its Secret holds `password`. */
export function postgresManifests(): object[] {
  const labels = { 'app.kubernetes.io/name': POSTGRES };
  const container = {
    name: POSTGRES,
    image: POSTGRES_IMAGE,
    env: [
      { name: 'POSTGRES_DB', value: 'slateplane' },
      { name: 'POSTGRES_PASSWORD', valueFrom: { secretKeyRef: { name: POSTGRES, key: 'password' } } },
      // Postgres must own its directory, which it does not do for the volume's root.
      { name: 'PGDATA', value: '/var/lib/postgresql/data/cluster' },
    ],
    volumeMounts: [{ name: 'data', mountPath: '/var/lib/postgresql/data' }],
    // While the image creates the database, it listens on no TCP port.
    startupProbe: { tcpSocket: { port: 5432 }, periodSeconds: 1, failureThreshold: 300 },
    resources: { requests: { cpu: '100m', memory: '128Mi' } },
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
  };
  const securityContext = {
    runAsNonRoot: true,
    runAsUser: IMAGE_USER,
    runAsGroup: IMAGE_USER,
    fsGroup: IMAGE_USER,
    seccompProfile: { type: 'RuntimeDefault' },
  };
  const claim = {
    metadata: { name: 'data' },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '2Gi' } } },
  };
  return [
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: POSTGRES },
      spec: { selector: labels, ports: [{ port: 5432 }] },
    },
    {
      apiVersion: 'apps/v1',
      kind: 'StatefulSet',
      metadata: { name: POSTGRES },
      spec: {
        serviceName: POSTGRES,
        selector: { matchLabels: labels },
        template: {
          metadata: { labels },
          spec: { automountServiceAccountToken: false, securityContext, containers: [container] },
        },
        volumeClaimTemplates: [claim],
      },
    },
  ];
}
