{{- $self := list . "sync" }}
{{- with .Values.podSecuritySync }}{{ if .mode }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "kubeverdict.metadata" $self | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "kubeverdict.metadata" $self | nindent 2 }}
spec:
  replicas: {{ .replicas }}
  selector:
    matchLabels: {{- include "kubeverdict.labels" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "kubeverdict.labels" $self | nindent 8 }}
    spec:
      serviceAccountName: {{ $.Release.Name }}-sync
      containers:
        - {{- include "kubeverdict.container" $self | nindent 10 }}
          args: [serve, "--pod-security-sync={{ .mode }}", "--dry-run={{ .dryRun }}", "--health-listen=:8080"]
          ports: [{name: health, containerPort: 8080}]
{{- end }}{{ end }}
