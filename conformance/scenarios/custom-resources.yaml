apiVersion: kubeverdict/v1
kind: Test
description: a CRD is established, prunes, defaults, validates, ratchets, converts and goes
cluster:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: kilns.example.com}
    spec:
      group: example.com
      scope: Namespaced
      names: {plural: kilns, kind: Kiln}
      versions:
        - name: v1
          served: true
          storage: true
          subresources: {status: {}, scale: {specReplicasPath: .spec.shelves, statusReplicasPath: .status.shelves}}
          schema: &schema
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  type: object
                  x-kubernetes-validations: [{rule: self.shelves <= 9, message: too many shelves}]
                  properties:
                    shelves: {type: integer, default: 2}
                    fuel: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: fuel is fixed}]}
                    glazes:
                      type: array
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items: {type: object, required: [name], properties: {name: {type: string}}}
                status: {type: object, properties: {shelves: {type: integer}}}
        - {name: v1beta1, served: true, storage: false, deprecated: true, schema: *schema}
  - {apiVersion: example.com/v1, kind: Kiln, metadata: {name: loaded}, spec: {fuel: gas, shelves: 3}}
steps:
  - name: defaults and pruning
    fieldValidation: Warn
    object: {apiVersion: example.com/v1, kind: Kiln, metadata: {name: k}, spec: {fuel: wood, colour: red}}
    expect: {warnings: [unknown field "spec.colour"], object: {spec: {shelves: 2, colour: null}}}
  - {name: a rule, verb: patch, target: &k {apiVersion: example.com/v1, kind: Kiln, name: k}, patch: {spec: {shelves: 10}}, expect: {messageContains: too many shelves}}
  - {name: a transition rule, verb: patch, target: *k, patch: {spec: {fuel: gas}}, expect: {messageContains: fuel is fixed}}
  - {name: no strategic patch, verb: patch, target: *k, patchType: strategic, patch: {}, expect: {code: 415}}
  - {name: scale, verb: patch, target: *k, subresource: scale, patch: {spec: {replicas: 5}}}
  - {name: status, verb: patch, target: *k, subresource: status, patch: {status: {shelves: 5}}}
  - {name: one manager's item, verb: apply, fieldManager: one, object: {apiVersion: example.com/v1, kind: Kiln, metadata: {name: k}, spec: {glazes: [{name: a}]}}}
  - name: merges with another's, across versions
    verb: apply
    fieldManager: two
    object: {apiVersion: example.com/v1beta1, kind: Kiln, metadata: {name: k}, spec: {glazes: [{name: b}]}}
    expect: {object: {spec: {glazes: [{name: a}, {name: b}]}}}
  - name: a loaded object has its owners
    verb: apply
    fieldManager: one
    object: {apiVersion: example.com/v1, kind: Kiln, metadata: {name: loaded}, spec: {shelves: 4}}
    expect: {messageContains: conflict with "kubectl"}
  - name: apply keeps a null
    verb: apply
    object: &bare {apiVersion: example.com/v1, kind: Kiln, metadata: {name: bare}, spec: {glazes: null}}
    expect: {messageContains: 'spec.glazes in body must be of type array: "null"'}
  - {name: which create drops, object: *bare}
  - name: the schema tightens
    verb: patch
    target: &definition {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: kilns.example.com}
    patchType: json
    patch: [{op: add, path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/shelves/maximum, value: 3}]
  - {name: a changed value must fit it, verb: patch, target: *k, patch: {spec: {shelves: 6}}, expect: {code: 422}}
  - {name: an unchanged one need not, verb: patch, target: *k, patch: {metadata: {labels: {a: b}}}}

  - name: a schema must be structural
    object:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: ovens.example.com}
      spec:
        group: example.com
        scope: Cluster
        names: {plural: ovens, kind: Oven}
        versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {}}}}}]
    expect: {code: 422}
  - name: a second CRD for the same kind is stored
    object:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: ovens.example.com}
      spec:
        group: example.com
        scope: Cluster
        names: {plural: ovens, kind: Kiln}
        versions: [{name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
  - {name: but not served, object: {apiVersion: example.com/v2, kind: Kiln, metadata: {name: k}}, expect: {code: 404}}
  - {name: until the first goes, verb: delete, target: *definition}
  - {name: with its objects, verb: get, target: *k, expect: {code: 404}}
  - {name: and leaves its names, object: {apiVersion: example.com/v2, kind: Kiln, metadata: {name: k}}}
