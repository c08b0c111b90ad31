{{- $args := list "controller" "--kubelet-port=10250" }}
{{- $placement := dict }}
{{- range $key, $value := omit .Values.controlPlane "pullSecrets" }}
{{- if $value }}{{ $_ := set $placement $key $value }}{{ end }}
{{- end }}
{{- with $placement }}{{ $args = append $args (print "--control-plane-placement=" (toJson .)) }}{{ end }}
{{- $pullSecrets := list }}
{{- range .Values.controlPlane.pullSecrets }}{{ $pullSecrets = append $pullSecrets .name }}{{ end }}
{{- with $pullSecrets }}{{ $args = append $args (print "--control-plane-pull-secrets=" (join "," .)) }}{{ end -}}
{{ include "slateplane.deployment" (dict "root" . "component" "controller" "args" $args "port" 8081) }}
---
# Tenants' API servers come here for logs, exec, attach and port-forward. Every replica serves it.
apiVersion: v1
kind: Service
metadata:
  {{- include "slateplane.metadata" (dict "root" . "component" "kubelet") | nindent 2 }}
spec:
  selector:
    {{- include "slateplane.selector" "controller" | nindent 4 }}
  ports:
    - name: kubelet
      port: 10250
      targetPort: kubelet
