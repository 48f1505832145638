# What alice applies. The real server must allow just those whose names start with "good".
apiVersion: v1
kind: List
items:
  - {apiVersion: example.com/v1, kind: Widget, metadata: {name: good, namespace: shop}, size: 3}
  - {apiVersion: example.com/v1, kind: Widget, metadata: {name: against-the-schema, namespace: shop}, size: 0}
  - {apiVersion: example.com/v1, kind: Widget, metadata: {name: against-the-policy, namespace: shop}, size: 4}
  - {apiVersion: example.com/v1, kind: Widget, metadata: {name: no-parameters, namespace: shop, labels: {strict: "true"}}, size: 1}
  - {apiVersion: example.com/v1, kind: Widget, metadata: {name: none-in-this-namespace, namespace: default}, size: 1}
  - {apiVersion: example.com/v1, kind: Gadget, metadata: {name: no-such-kind, namespace: shop}}
  - {apiVersion: v1, kind: Pod, metadata: {name: good-pod, namespace: shop}, spec: {containers: [{name: c, image: i}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: host-pid, namespace: shop}, spec: {hostPID: true, containers: [{name: c, image: i}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: no-account, namespace: shop}, spec: {serviceAccountName: none, containers: [{name: c, image: i}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: no-class, namespace: shop}, spec: {priorityClassName: none, containers: [{name: c, image: i}]}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: no-namespace, namespace: none}}
  - {apiVersion: v1, kind: Secret, metadata: {name: over-quota, namespace: shop}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: not-authorized, namespace: shop}}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: good-binding, namespace: shop}, roleRef: {kind: ClusterRole, name: developer}}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: no-role, namespace: shop}, roleRef: {kind: ClusterRole, name: none}}
