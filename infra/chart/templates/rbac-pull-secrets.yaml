{{- with .Values.controlPlane.pullSecrets }}
{{- $metadata := dict "root" $ "component" "pull-secrets" -}}
# The controller copies these into the namespace of each control plane.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "slateplane.metadata" $metadata | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames:
      {{- range . }}
      - {{ .name | quote }}
      {{- end }}
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "slateplane.metadata" $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: slateplane-pull-secrets
subjects:
  - kind: ServiceAccount
    name: slateplane-controller
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
