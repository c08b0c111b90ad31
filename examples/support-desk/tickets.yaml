apiVersion: kslate.dev/v1alpha1
kind: SharedContext
metadata: { name: tickets }
spec:
  description: A customer's request, from its arrival to its refund.
  fields:
    customer: { type: string, mode: versioned, description: The customer's e-mail address. }
    subject: { type: string, mode: versioned, search: true }
    messages: { type: append, search: true }
    similar: { type: array, mode: soft, description: The ids of earlier tickets like this one. }
    amount: { type: integer, mode: versioned, evidence: required, description: The refund in euros. }
    # When the amount changes, the approval is unset in the same commit.
    approval: { type: string, mode: versioned, enum: [approved, denied], reliesOn: [amount] }
    paid: { type: integer, mode: versioned, fencedBy: pay }
    triage: { type: task, maxAttempts: 3, backoff: 10s }
    review: { type: task, after: [triage], lease: 1m }
    pay: { type: task, after: [review], maxAttempts: 3, backoff: 10s }
  roles:
    agent:
      identities: [apikey:agent]
      read: ["*"]
      write: [customer, subject, messages, similar, amount]
      claim: [triage]
    supervisor:
      identities: [apikey:supervisor]
      read: ["*"]
      write: [approval]
      claim: [review]
    payer:
      identities: [apikey:payer]
      read: [amount, approval, paid, review, pay]
      write: [paid]
      claim: [pay]
      manage: [review]
    privacy:
      identities: [apikey:privacy]
      read: [customer, triage, review, pay]
      manage: [triage, review, pay]
      delete: true
