# One record for each change to a code base. These rules are the swarm's whole scheduler.
apiVersion: kslate.dev/v1alpha1
kind: SharedContext
metadata: { name: changes }
spec:
  fields:
    title: { type: string, mode: soft }
    priority: { type: integer, mode: soft }
    needs: { type: array, mode: versioned }
    patch: { type: string, mode: soft, fencedBy: build }
    feedback: { type: append }
    verdict: { type: string, mode: soft, reliesOn: [patch] }
    build: { type: task, lease: 10s, priorityBy: priority, dependsOn: needs, maxAttempts: 3, backoff: 1s }
    review: { type: task, lease: 60s, priorityBy: priority, after: [build] }
  roles:
    planner: { identities: [apikey:planner], read: ["*"], write: [title, priority, needs] }
    builder: { identities: [apikey:builder], read: ["*"], write: [patch], claim: [build] }
    reviewer:
      identities: [apikey:reviewer]
      read: ["*"]
      write: [feedback, verdict]
      claim: [review]
      manage: [build]
    lead: { identities: [apikey:lead], read: ["*"], manage: [build, review] }
    supervisor: { identities: [apikey:supervisor], read: ["*"] }
