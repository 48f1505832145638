apiVersion: kubeverdict/v1
kind: Test
description: workloads and Services are defaulted, validated and changed through their subresources
cluster:
  - {apiVersion: v1, kind: Node, metadata: {name: n1}, status: {capacity: {cpu: "2", memory: 1Gi}}}
steps:
  - name: a Deployment is defaulted
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec: &replicated
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec: &pod
            containers: [{name: main, image: example.com/web:1, resources: {requests: {cpu: 100m}}}]
    expect: {object: {spec: {replicas: 1, strategy: {type: RollingUpdate}}}}
  - {name: StatefulSet, object: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: *replicated}}
  - {name: DaemonSet, object: {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: web}, spec: *replicated}}
  - name: a Job gets a selector, and a name
    object:
      apiVersion: batch/v1
      kind: Job
      metadata: {generateName: once-}
      spec: {template: {spec: {<<: *pod, restartPolicy: Never}}}
  - name: a bad schedule
    object:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: nightly}
      spec: {schedule: 61 * * * *, jobTemplate: {spec: {template: {spec: {<<: *pod, restartPolicy: Never}}}}}
    expect: {code: 422, messageContains: spec.schedule}
  - name: faults that come in map order
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {"a b": x, "c d": x, "e f": x}}}
    expect: {code: 422}
  - name: the selector cannot change
    verb: patch
    target: &web {apiVersion: apps/v1, kind: Deployment, name: web}
    patch: {spec: {selector: {matchLabels: {tier: front}}, template: {metadata: {labels: {tier: front}}}}}
    expect: {code: 422, messageContains: field is immutable}
  - {name: scale, verb: patch, target: *web, subresource: scale, patch: {spec: {replicas: 3}}, expect: {object: {kind: Scale}}}
  - {name: status, verb: patch, target: *web, subresource: status, patchType: json, patch: [{op: add, path: /status/replicas, value: 3}]}
  - {name: a verb that a subresource lacks, verb: delete, target: *web, subresource: scale, expect: {code: 405}}
  - name: an autoscaler, written in one version
    object:
      apiVersion: autoscaling/v1
      kind: HorizontalPodAutoscaler
      metadata: {name: web}
      spec: {maxReplicas: 4, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
  - {name: and read in the other, verb: get, target: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, name: web}}

  - name: a Pod gets its account and tolerations
    object: {apiVersion: v1, kind: Pod, metadata: {name: p, labels: {app: web}}, spec: *pod}
    expect: {object: {spec: {serviceAccountName: default}}}
  - name: binding
    target: &p {apiVersion: v1, kind: Pod, name: p}
    subresource: binding
    object: {apiVersion: v1, kind: Binding, metadata: {name: p}, target: {kind: Node, name: n1}}
  - name: ephemeral containers
    verb: patch
    target: *p
    subresource: ephemeralcontainers
    patchType: strategic
    patch: {spec: {ephemeralContainers: [{name: debug, image: example.com/debug:1}]}}
  - name: resize
    verb: patch
    target: *p
    subresource: resize
    patchType: strategic
    patch: {spec: {containers: [{name: main, resources: {requests: {cpu: 200m}}}]}}
  - {name: it runs, verb: patch, target: *p, subresource: status, patch: {status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}}
  - name: a budget
    object: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}
  - name: with one disruption to spare
    verb: patch
    target: &budget {apiVersion: policy/v1, kind: PodDisruptionBudget, name: web}
    subresource: status
    patch: {status: {observedGeneration: 1, disruptionsAllowed: 1, currentHealthy: 2, desiredHealthy: 1, expectedPods: 2}}
  - {name: eviction, target: *p, subresource: eviction, object: {apiVersion: policy/v1, kind: Eviction, metadata: {name: p}}}
  - {name: spends it, verb: get, target: *budget, expect: {object: {status: {disruptionsAllowed: 0}}}}

  - name: a node port
    object: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: &nodePort {type: NodePort, ports: [{port: 80, nodePort: 30080}]}}
  - {name: is taken, object: {apiVersion: v1, kind: Service, metadata: {name: b}, spec: *nodePort}, expect: {messageContains: already allocated}}
  - {name: until its Service goes, verb: delete, target: {apiVersion: v1, kind: Service, name: a}}
  - {name: and then free, object: {apiVersion: v1, kind: Service, metadata: {name: b}, spec: *nodePort}}
  - name: the API server's own address is taken
    object: {apiVersion: v1, kind: Service, metadata: {name: c}, spec: {clusterIP: 10.96.0.1, ports: [{port: 80}]}}
    expect: {messageContains: already allocated}
  - name: an address outside the range
    object: {apiVersion: v1, kind: Service, metadata: {name: c}, spec: {clusterIP: 192.0.2.1, ports: [{port: 80}]}}
    expect: {messageContains: does not match the current range}
  - name: a dry run words that otherwise
    dryRun: true
    object: {apiVersion: v1, kind: Service, metadata: {name: c}, spec: {clusterIP: 192.0.2.1, ports: [{port: 80}]}}
    expect: {messageContains: range of valid IPs}
  - name: a deprecated kind warns
    object: {apiVersion: v1, kind: Endpoints, metadata: {name: b}}
    expect: {warnings: [v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice]}
