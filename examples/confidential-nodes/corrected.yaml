apiVersion: nfd.openshift.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: confidential, namespace: openshift-nfd}
spec:
  rules:
    - name: snp
      labels: {amd.feature.node.kubernetes.io/snp: "true"}
      matchFeatures:
        - feature: cpu.security
          matchExpressions: {sev.snp.enabled: {op: Exists}}
