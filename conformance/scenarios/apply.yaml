apiVersion: kubeverdict/v1
kind: Test
description: decoding, and server-side apply with its field owners
cluster:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: loaded}, data: {a: "1"}}
steps:
  - name: Strict refuses an unknown field
    object: &typo {apiVersion: v1, kind: ConfigMap, metadata: {name: typo}, date: {a: b}}
    expect: {code: 400, messageContains: unknown field "date"}
  - {name: Warn drops it, object: *typo, fieldValidation: Warn, dryRun: true, expect: {warnings: [unknown field "date"]}}
  - {name: Ignore says nothing, object: *typo, fieldValidation: Ignore, dryRun: true, expect: {warnings: []}}
  - {name: apply refuses it always, verb: apply, object: *typo, fieldValidation: Ignore, expect: {code: 500}}
  - name: a create with a resourceVersion
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: exported, resourceVersion: "7"}}
    expect: {code: 500}

  - name: the first manager
    verb: apply
    fieldManager: one
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: "1", b: "1"}}
  - name: the second conflicts
    verb: apply
    fieldManager: two
    object: &other {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: "2"}}
    expect: {code: 409, message: 'Apply failed with 1 conflict: conflict with "one": .data.a'}
  - {name: unless it forces, verb: apply, fieldManager: two, force: true, object: *other}
  - name: a field that its manager leaves out goes
    verb: apply
    fieldManager: one
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}
    expect: {object: {data: {a: "2", b: null}}}
  - {name: an update takes the current version, verb: update, object: *other}
  - name: a stale one conflicts
    verb: update
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, resourceVersion: "1"}}
    expect: {code: 409}
  - name: a loaded object belongs to kubectl
    verb: apply
    fieldManager: one
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: loaded}, data: {a: "2"}}
    expect: {messageContains: conflict with "kubectl" using v1}
  - name: a bootstrap object belongs to the API server
    verb: apply
    object: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: system-node-critical}, description: mine}
    expect: {messageContains: conflict with "kube-apiserver"}
  - name: and can take more labels
    verb: apply
    object: {apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {team: a}}}
    expect: {code: 200}

  - name: an Event, written in one group
    object: {apiVersion: v1, kind: Event, metadata: {name: e}, involvedObject: {kind: Pod, namespace: default, name: p}, message: hello}
  - {name: is read in the other, verb: get, target: {apiVersion: events.k8s.io/v1, kind: Event, name: e}, expect: {object: {note: hello}}}
  - name: an APIService
    verb: apply
    dryRun: true
    object:
      apiVersion: apiregistration.k8s.io/v1
      kind: APIService
      metadata: {name: v1.metrics.example.com}
      spec: {group: metrics.example.com, version: v1, groupPriorityMinimum: 10, versionPriority: 10}

  - {name: a Namespace, object: {apiVersion: v1, kind: Namespace, metadata: {name: leaving}}}
  - {name: is deleted, verb: delete, target: &leaving {apiVersion: v1, kind: Namespace, name: leaving}}
  - name: takes nothing new
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: late, namespace: leaving}}
    expect: {code: 403, messageContains: being terminated}
  - name: and is finalized
    verb: update
    subresource: finalize
    object: {apiVersion: v1, kind: Namespace, metadata: {name: leaving}, spec: {finalizers: []}}
  - {name: then it is gone, verb: get, target: *leaving, expect: {code: 404}}
  - name: and so is a place for objects
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: late, namespace: leaving}}
    expect: {code: 404, message: namespaces "leaving" not found}
