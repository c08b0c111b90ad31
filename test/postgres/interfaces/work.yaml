apiVersion: kslate.dev/v1alpha1
kind: SharedContext
metadata: { name: tickets }
spec:
  fields:
    group: { type: string, mode: soft }
    subject: { type: string, mode: soft }
    severity: { type: integer, mode: soft }
    needs: { type: array, mode: soft }
    answer: { type: string, mode: versioned }
    log: { type: append }
    draft: { type: task, priorityBy: severity, dependsOn: needs, maxAttempts: 2, backoff: 1h }
    check: { type: task, after: [draft] }
  roles:
    agent: { identities: [apikey:agent], read: ["*"], write: ["*"], claim: ["*"], manage: ["*"], delete: true }
