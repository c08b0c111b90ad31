apiVersion: kslate.dev/v1alpha1
kind: SharedContext
metadata: { name: drafts }
spec:
  fields:
    text: { type: string, mode: soft }
  roles:
    agent: { identities: [apikey:agent], read: ["*"], write: ["*"] }
