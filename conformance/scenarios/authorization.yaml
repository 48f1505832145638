apiVersion: kubeverdict/v1
kind: Test
description: RBAC with aggregation and its escalation checks, the Node authorizer, and access reviews
cluster:
  - {apiVersion: v1, kind: Node, metadata: {name: n1}}
  - {apiVersion: v1, kind: Secret, metadata: {name: mounted}}
  - {apiVersion: v1, kind: Secret, metadata: {name: other}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: owners}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
    subjects: [{kind: User, name: owner}]
steps:
  - name: a stranger may do nothing
    as: stranger
    object: &config {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}
    expect: {code: 403}
  - {name: admin is aggregated from edit, as: owner, object: *config}
  - name: nobody grants what they lack
    as: owner
    object:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata: {name: wide}
      rules: [{apiGroups: [example.com], resources: [widgets], verbs: [get]}]
    expect: {code: 403, messageContains: attempting to grant RBAC permissions not currently held}
  - name: a role joins view, and so edit and admin
    object:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata: {name: widgets, labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}
      rules: [{apiGroups: [example.com], resources: [widgets], verbs: [get]}]
  - name: so now it may be bound
    as: owner
    object:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: widgets}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: widgets}
      subjects: [{kind: ServiceAccount, name: default}]
  - name: an aggregate of one's own
    verb: apply
    object: &aggregate
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata: {name: all-widgets}
      aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]}
      rules: []
  - {name: loses its rules to the controller, verb: apply, object: *aggregate, expect: {code: 409}}
  - name: an account reviews itself
    as: system:serviceaccount:default:default
    object:
      apiVersion: authorization.k8s.io/v1
      kind: SelfSubjectAccessReview
      spec: {resourceAttributes: {namespace: default, group: example.com, resource: widgets, verb: get}}
    expect: {object: {status: {allowed: true}}}
  - {name: and is told who it is, as: "system:serviceaccount:default:default", object: {apiVersion: authentication.k8s.io/v1, kind: SelfSubjectReview}}
  - name: a local review
    object:
      apiVersion: authorization.k8s.io/v1
      kind: LocalSubjectAccessReview
      metadata: {namespace: nowhere}
      spec: {user: owner, resourceAttributes: {namespace: nowhere, resource: pods, verb: get}}
    expect: {object: {status: {allowed: false}}}

  - name: a Pod on the node
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: p}
      spec: {nodeName: n1, containers: [{name: main, image: example.com/a:1, envFrom: [{secretRef: {name: mounted}}]}]}
  - &kubelet {name: lets it read that Pod's Secret, as: "system:node:n1", groups: ["system:nodes"], verb: get, target: {apiVersion: v1, kind: Secret, name: mounted}}
  - {<<: *kubelet, name: and no other, target: {apiVersion: v1, kind: Secret, name: other}, expect: {messageContains: no relationship found}}
  - name: a node lists its own Pods
    object:
      apiVersion: authorization.k8s.io/v1
      kind: SubjectAccessReview
      spec:
        user: system:node:n1
        groups: ["system:nodes"]
        resourceAttributes: {resource: pods, verb: list, fieldSelector: {rawSelector: spec.nodeName=n1}}
    expect: {object: {status: {allowed: true}}}
  - name: but not another's
    object:
      apiVersion: authorization.k8s.io/v1
      kind: SubjectAccessReview
      spec:
        user: system:node:n1
        groups: ["system:nodes"]
        resourceAttributes: {resource: pods, verb: list, fieldSelector: {requirements: [{key: spec.nodeName, operator: In, values: [n2]}]}}
    expect: {object: {status: {allowed: false}}}
  - name: a token
    target: {apiVersion: v1, kind: ServiceAccount, name: default}
    subresource: token
    object: {apiVersion: authentication.k8s.io/v1, kind: TokenRequest, spec: {boundObjectRef: {apiVersion: v1, kind: Pod, name: p}}}
  - {name: the Pod goes, verb: patch, target: &p {apiVersion: v1, kind: Pod, name: p}, subresource: status, patch: {status: {phase: Succeeded}}}
  - {name: for good, verb: delete, target: *p}
  - {<<: *kubelet, name: and the Secret with it, expect: {code: 403}}

  - name: a certificate request
    object:
      apiVersion: certificates.k8s.io/v1
      kind: CertificateSigningRequest
      metadata: {name: r}
      spec:
        signerName: example.com/signer
        usages: [client auth]
        request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHUk1FVUNBUUF3RWpFUU1BNEdBMVVFQXd3SFpYaGhiWEJzWlRBcU1BVUdBeXRsY0FNaEFCTU9aTUdkNTNPcQp4N2dvVXJSdWV3M3dzWDFSRUFUV21jSkFXN1JwRThYK29BQXdCUVlESzJWd0EwRUFWTUU5NllvQlY4ZmdGaTZ4CnNEbXduUC9XY1dNeGJHSDBHdlVNVWh0Y3E1QTdSUjhyWHMzUXVoQUwrZWF2QXZHT2FXNDBJcTJ5Q0xaMXNRMm8KQUFRRENnPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
  - name: is approved
    verb: patch
    target: {apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, name: r}
    subresource: approval
    patch: {status: {conditions: [{type: Approved, status: "True"}]}}
