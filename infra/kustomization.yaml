# Generated from infra/chart by `npm run manifests`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - crds/isolationprofiles.yaml
  - crds/sharedcontexts.yaml
  - crds/syncdecisions.yaml
  - crds/syncpolicies.yaml
  - crds/tenantclusters.yaml
  - crds/tenanttemplates.yaml
  - manifests/admission-templates.yaml
  - manifests/admission.yaml
  - manifests/controller.yaml
  - manifests/egress-proxy.yaml
  - manifests/network-probe.yaml
  - manifests/priority-class.yaml
  - manifests/rbac-contexts.yaml
  - manifests/rbac-leader.yaml
  - manifests/rbac-metrics.yaml
  - manifests/rbac-tenants.yaml
  - manifests/service-account.yaml
