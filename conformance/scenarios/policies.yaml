apiVersion: kubeverdict/v1
kind: Test
description: validating and mutating admission policies, with parameters and the authorizer
cluster:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: limits}, data: {most: "3"}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: editors}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
    subjects: [{kind: User, name: editor}]
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: replicas}
    spec:
      paramKind: {apiVersion: v1, kind: ConfigMap}
      matchConstraints: {resourceRules: [{apiGroups: [autoscaling], apiVersions: [v1], operations: [CREATE], resources: [horizontalpodautoscalers]}]}
      matchConditions: [{name: not-an-admin, expression: "!authorizer.group('').resource('nodes').check('delete').allowed()"}]
      variables: [{name: most, expression: int(params.data.most)}]
      validations: [{expression: object.spec.maxReplicas <= variables.most, messageExpression: "'at most ' + string(variables.most)", reason: Forbidden}]
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: replicas}
    spec: {policyName: replicas, validationActions: [Deny], paramRef: {name: limits, parameterNotFoundAction: Deny}}
steps:
  - name: a policy on v1 sees a write to v2
    as: editor
    object: &autoscaler
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: web}
      spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
    expect: {code: 403, messageContains: at most 3}
  - {name: the authorizer exempts an administrator, object: *autoscaler, dryRun: true}
  - {name: the parameter changes, verb: patch, target: &limits {apiVersion: v1, kind: ConfigMap, name: limits}, patch: {data: {most: "5"}}}
  - {name: and counts at once, as: editor, object: *autoscaler, dryRun: true}
  - {name: the parameter goes, verb: delete, target: *limits}
  - {name: and that denies, as: editor, object: *autoscaler, expect: {messageContains: no params found}}

  - name: an expression must compile
    object:
      apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicy
      metadata: {name: events}
      spec:
        matchConstraints: &events {resourceRules: [{apiGroups: [events.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [events]}]}
        validations: [{expression: object.}]
    expect: {code: 422}
  - name: a policy on one group of Events
    object:
      apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicy
      metadata: {name: events}
      spec: {matchConstraints: *events, validations: [{expression: has(object.note), message: say something}]}
  - name: that only warns
    object: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: events}, spec: {policyName: events, validationActions: [Warn]}}
  - name: sees the other
    object: {apiVersion: v1, kind: Event, metadata: {name: e}, involvedObject: {kind: Pod, namespace: default, name: p}}
    expect: {warnings: ["Validation failed for ValidatingAdmissionPolicy 'events' with binding 'events': say something"]}

  - name: a mutating policy
    object:
      apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingAdmissionPolicy
      metadata: {name: sidecar}
      spec:
        matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
        reinvocationPolicy: Never
        mutations:
          - patchType: ApplyConfiguration
            applyConfiguration: {expression: "Object{spec: Object.spec{containers: [Object.spec.containers{name: 'proxy', image: 'example.com/proxy:1'}]}}"}
          - patchType: JSONPatch
            jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/metadata/labels', value: {'proxied': 'true'}}]"}
  - {name: is bound, object: {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingAdmissionPolicyBinding, metadata: {name: sidecar}, spec: {policyName: sidecar}}}
  - name: and the plugins before it run again on its work
    object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: main, image: example.com/a:1}]}}
    expect: {object: {metadata: {labels: {proxied: "true"}}, spec: {containers: [{name: main}, {name: proxy, volumeMounts: [{readOnly: true}]}]}}}
