# Generated from infra/chart by `npm run manifests`. Do not edit.
---
# A quota can tell pods apart only by their class. This one lets each tenant's DNS have a quota of its own.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: slateplane-tenant-dns
  labels:
    app.kubernetes.io/name: slateplane
value: 0
description: Marks the DNS pods of tenants. It gives them no priority.
