# Every release must accept this file as it is.
apiVersion: kslate.dev/v1alpha1
kind: SharedContext
metadata: { name: jobs }
spec:
  idPattern: ".+"
  fields:
    status: { type: string, mode: versioned, enum: [open, resolved] }
    count: { type: integer, mode: versioned }
    cause: { type: string, mode: versioned, evidence: required }
    note: { type: string, mode: soft }
    labels: { type: object, mode: soft }
    log: { type: append }
    run: { type: task, lease: 1h }
    result: { type: string, mode: soft, fencedBy: run }
  roles:
    agent: { identities: [apikey:agent, apikey:rival], read: ["*"], write: ["*"], claim: ["*"] }
    viewer: { identities: [apikey:viewer], read: [status, note] }
  ttl: { after: 24h, onExpire: archive }
  checkpoint: { required: [agent], sections: [goal, progress] }
---
apiVersion: kslate.dev/v1alpha1
kind: SharedContext
metadata: { name: notes }
spec:
  fields:
    text: { type: string, mode: soft }
    log: { type: append }
    review: { type: task }
  roles:
    agent: { identities: [apikey:agent], read: ["*"], write: ["*"], claim: ["*"] }
  ttl: { after: 1s, onExpire: archive }
