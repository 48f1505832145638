apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: baseline}}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: exporter, namespace: shop}}
  - apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: copied
      namespace: shop
      annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"kind":"Secret","stringData":{"password":"hunter2"}}'}
  - {apiVersion: v1, kind: Secret, metadata: {name: password, namespace: shop}, stringData: {password: hunter2}}
  - {apiVersion: v1, kind: ResourceQuota, metadata: {name: secrets, namespace: shop}, spec: {hard: {secrets: "1"}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: limits, namespace: shop}, data: {size: "3"}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: not-a-parameter, namespace: shop}}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: widgets.example.com}
    spec:
      group: example.com
      scope: Namespaced
      names: {plural: widgets, kind: Widget}
      versions:
        - name: v1
          served: true
          storage: true
          schema: {openAPIV3Schema: {type: object, required: [size], properties: {size: {type: integer, minimum: 1}}}}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: size}
    spec:
      paramKind: {apiVersion: v1, kind: ConfigMap}
      matchConstraints:
        resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]}]
      validations: [{expression: "object.size <= int(params.data.size)"}]
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: size}
    spec: {policyName: size, validationActions: [Deny], paramRef: {name: limits, parameterNotFoundAction: Deny}}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: strict}
    spec:
      policyName: size
      validationActions: [Deny]
      paramRef: {name: absent, namespace: shop, parameterNotFoundAction: Deny}
      matchResources: {objectSelector: {matchLabels: {strict: "true"}}}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: password}
    spec:
      paramKind: {apiVersion: v1, kind: Secret}
      matchConstraints:
        resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [podtemplates]}]
      validations: [{expression: "has(params.data)"}]
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: password}
    spec: {policyName: password, validationActions: [Deny], paramRef: {name: password, namespace: shop, parameterNotFoundAction: Deny}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: developer}
    rules:
      - {apiGroups: ["", example.com], resources: [pods, secrets, widgets, serviceaccounts], verbs: [create, patch]}
      - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [create, patch]}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: alice}, roleRef: {kind: ClusterRole, name: developer}, subjects: [{kind: User, name: alice}]}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: a}, roleRef: {kind: ClusterRole, name: kubeverdict-snapshot}, subjects: &exporter [{kind: ServiceAccount, namespace: shop, name: exporter}]}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: b}, roleRef: {kind: ClusterRole, name: kubeverdict-snapshot-params}, subjects: *exporter}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: c}, roleRef: {kind: ClusterRole, name: kubeverdict-snapshot-workloads}, subjects: *exporter}
