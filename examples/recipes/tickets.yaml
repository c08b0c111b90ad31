apiVersion: kslate.dev/v1alpha1
kind: SharedContext
metadata: { name: tickets }
spec:
  description: Requests from customers.
  fields:
    subject: { type: string, mode: versioned }
    team:
      type: string
      mode: versioned
      enum: [billing, shipping]
      description: The team that should answer the customer.
    route: { type: task, lease: 1m, maxAttempts: 3, backoff: 10s }
  roles:
    router:
      identities: [apikey:router]
      read: ["*"]
      write: [subject, team]
      claim: [route]
