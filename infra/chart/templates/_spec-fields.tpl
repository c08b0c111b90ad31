{{- /* CEL for a map from each path of a tenant's spec to its value in the variable `spec`, or else its default. */}}
{{- define "slateplane.specFields" -}}
{{- $version := first (.Files.Get "crd-files/tenantclusters.yaml" | fromYaml).spec.versions -}}
{
{{- include "slateplane.fieldEntries" (dict "fields" (omit $version.schema.openAPIV3Schema.properties.spec.properties "templateRef") "prefix" "") }}
}
{{- end }}

{{- define "slateplane.fieldEntries" -}}
{{- range $key, $field := .fields }}
{{- $path := print $.prefix $key }}
{{- if $field.properties }}
{{- include "slateplane.fieldEntries" (dict "fields" $field.properties "prefix" (print $path ".")) }}
{{- else }}
  '{{ $path }}': dyn(spec.?{{ replace "." ".?" $path }}.orValue({{ hasKey $field "default" | ternary $field.default "" | toJson }})),
{{- end }}
{{- end }}
{{- end }}
