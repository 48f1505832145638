apiVersion: kubeverdict/v1
kind: SelectorGrant
metadata: {name: agent-sees-own-node}
spec:
  subjects: [{kind: ServiceAccount, namespace: monitoring, name: agent}]
  rules:
    - apiGroups: [""]
      resources: [pods]
      verbs: [list, watch]
      fieldSelector: spec.nodeName=$(node)
