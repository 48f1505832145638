{{/* Each takes a list: the root, and the component's name. */}}

{{- define "kubeverdict.labels" -}}
app.kubernetes.io/name: kubeverdict
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "kubeverdict.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "kubeverdict.labels" . | nindent 2 }}
{{- end }}

{{- define "kubeverdict.container" -}}
name: {{ last . }}
image: {{ (first .).Values.image | quote }}
imagePullPolicy: {{ (first .).Values.imagePullPolicy }}
resources: {{ toJson (first .).Values.resources }}
livenessProbe: {httpGet: {path: /healthz, port: health}}
readinessProbe: {httpGet: {path: /readyz, port: health}}
securityContext:
  runAsNonRoot: true
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}
