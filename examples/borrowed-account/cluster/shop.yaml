apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: billing, namespace: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: run-pods, namespace: shop}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: run-pods, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: run-pods}
subjects: [{kind: User, name: intern}, {kind: User, name: accountant}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: billing, namespace: shop}
rules:
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [billing], verbs: [use]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [bank], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: billing, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: billing}
subjects: [{kind: User, name: accountant}]
