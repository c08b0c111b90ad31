apiVersion: kslate.dev/v1alpha1
kind: SharedContext
metadata: { name: jobs }
spec:
  idPattern: ".+"
  fields:
    status: { type: string, mode: versioned, enum: [open, mitigating, resolved] }
    count: { type: integer, mode: versioned }
    cause: { type: string, mode: versioned, evidence: required }
    note: { type: string, mode: soft }
    log: { type: append }
    run: { type: task, lease: 300s }
    labels: { type: object, mode: soft }
    urgent: { type: boolean, mode: soft }
    result: { type: string, mode: soft, fencedBy: run }
    quick run: { type: task, lease: 5s }
    tags: { type: array, mode: soft }
  roles:
    agent: { identities: [apikey:agent], read: ["*"], write: ["*"], claim: ["*"], manage: ["*"], delete: true }
    viewer: { identities: [apikey:viewer], read: [status, note], write: [count] }
  ttl: { after: 1h, onExpire: archive }
  checkpoint: { required: [agent], sections: [goal, progress] }
---
apiVersion: kslate.dev/v1alpha1
kind: SharedContext
metadata: { name: 5-minute.notes }
spec:
  fields:
    text: { type: string, mode: soft }
  roles:
    agent: { identities: [apikey:agent], read: ["*"], write: ["*"] }
  ttl: { after: 2s, onExpire: archive }
