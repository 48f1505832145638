apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  type: ExternalName
  externalName: {{ required "give the cache's host" .Values.host }}
