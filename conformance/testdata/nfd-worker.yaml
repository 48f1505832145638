# NFD's workers, which share one account, and a label that rests on what they report.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodefeatures.nfd.k8s-sigs.io
spec:
  group: nfd.k8s-sigs.io
  scope: Namespaced
  names: {plural: nodefeatures, kind: NodeFeature}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: confidential}
handler: kata
scheduling: {nodeSelector: {amd.feature.node.kubernetes.io/snp: "true"}}
---
apiVersion: v1
kind: Namespace
metadata: {name: node-feature-discovery}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: nfd-worker, namespace: node-feature-discovery}
rules: [{apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [create, get, patch, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: nfd-worker, namespace: node-feature-discovery}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nfd-worker}
subjects: [{kind: ServiceAccount, namespace: node-feature-discovery, name: nfd-worker}]
