apiVersion: kslate.dev/v1alpha1
kind: SharedContext
metadata: { name: incidents }
spec:
  idPattern: "[a-z0-9-]+"
  fields:
    title: { type: string, mode: soft, search: true }
    needs: { type: array, mode: versioned }
    status: { type: string, mode: versioned, enum: [open, mitigating, resolved] }
    affected: { type: array, mode: versioned }
    root_cause: { type: string, mode: versioned, evidence: required }
    plan: { type: string, mode: versioned }
    approval: { type: string, mode: versioned, enum: [approved, denied], reliesOn: [plan] }
    fix: { type: string, mode: soft, fencedBy: remediation }
    summary: { type: string, mode: soft }
    notes: { type: append }
    remediation: { type: task, lease: 5m, dependsOn: needs, maxAttempts: 2 }
    postmortem: { type: task, lease: 30m, after: [remediation] }
  roles:
    triager:
      identities: [apikey:triager]
      read: ["*"]
      write: [title, needs, status, affected, root_cause, plan, summary, notes]
      claim: [postmortem]
    fixer:
      identities: [apikey:fixer-1, apikey:fixer-2]
      read: ["*"]
      write: [status, affected, fix, notes]
      claim: [remediation]
    supervisor:
      identities: [apikey:supervisor]
      read: ["*"]
      write: [approval, notes]
      manage: [remediation, postmortem]
      delete: true
  ttl: { after: 168h, onExpire: archive }
  checkpoint:
    required: [fixer]
    sections: [goal, progress, open_questions]
