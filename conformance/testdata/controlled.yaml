apiVersion: kubeverdict/v1
kind: Test
description: what real controllers write to an object is no difference
steps:
  - name: create
    object: &web
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec: {containers: [{name: main, image: registry.example/web:1}]}
  - {name: scale, verb: patch, target: &target {apiVersion: apps/v1, kind: Deployment, name: web}, patch: {spec: {replicas: 2}}}
  - {name: read, verb: get, target: *target}
  - {name: annotate, verb: patch, target: *target, patch: {metadata: {annotations: {team: shop}}}}
  - {name: replace, verb: update, object: *web}
  - {name: replace with the same, verb: update, object: *web}
  - {name: apply, verb: apply, object: *web}
  - {name: read again, verb: get, target: *target}
  - {name: delete, verb: delete, target: *target}
