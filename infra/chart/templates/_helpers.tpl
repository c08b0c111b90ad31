{{/* Labels of every object. Objects have fixed names, since a cluster holds one installation. */}}
{{- define "slateplane.labels" -}}
app.kubernetes.io/name: slateplane
{{- end }}

{{/* The labels that select one component's pods. Takes the component's name. */}}
{{- define "slateplane.selector" -}}
{{ include "slateplane.labels" . }}
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes root and component. */}}
{{- define "slateplane.metadata" -}}
name: slateplane-{{ .component }}
namespace: {{ .root.Release.Namespace }}
labels:
  {{- include "slateplane.selector" .component | nindent 2 }}
{{- end }}

{{/* What the pods of all components have. Takes root, and own: the component's values. */}}
{{- define "slateplane.podSettings" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  seccompProfile:
    type: RuntimeDefault
{{- $pullSecrets := dict "imagePullSecrets" .root.Values.image.pullSecrets }}
{{- range $key, $value := merge (pick .own "priorityClassName" "nodeSelector" "tolerations") $pullSecrets }}
{{- if $value }}
{{ toYaml (dict $key $value) }}
{{- end }}
{{- end }}
{{- end }}

{{/* What the containers of all components have. Takes the same. */}}
{{- define "slateplane.containerSettings" -}}
{{- $image := .root.Values.image -}}
image: {{ printf "%s:%s" $image.repository (toString ($image.tag | default .root.Chart.AppVersion)) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
resources:
  {{- toYaml .own.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}
