apiVersion: kubeverdict/v1
kind: Test
description: the built-in admission plugins, and quota usage
cluster:
  - {apiVersion: v1, kind: Namespace, metadata: {name: guarded, labels: {pod-security.kubernetes.io/enforce: baseline}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: small}}
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}
  - {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/disk, metadata: {name: disk, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: first, namespace: small}}
  - apiVersion: v1
    kind: LimitRange
    metadata: {name: sizes, namespace: small}
    spec: {limits: [{type: Container, default: {cpu: 400m, memory: 64Mi}, max: {cpu: "1", memory: 1Gi}}]}
  - {apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: small}, spec: {hard: {limits.cpu: "1", configmaps: "1", count/leases.coordination.k8s.io: "1"}}}
steps:
  - name: Pod Security refuses a Pod
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: p, namespace: guarded}
      spec: &host {hostPID: true, containers: &containers [{name: main, image: example.com/a:1}]}
    expect: {code: 403, messageContains: violates PodSecurity}
  - {name: but not elsewhere, object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: *host}}
  - name: where tightening warns of it
    verb: patch
    dryRun: true
    target: {apiVersion: v1, kind: Namespace, name: default}
    patch: {metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}}
    expect:
      warnings:
        - existing pods in namespace "default" violate the new PodSecurity enforce level "baseline:latest"
        - "p: host namespaces"
  - {name: priority, object: {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {priorityClassName: high, containers: *containers}}, expect: {object: {spec: {priority: 1000}}}}
  - {name: a missing account, object: {apiVersion: v1, kind: Pod, metadata: {name: b}, spec: {serviceAccountName: nobody, containers: *containers}}, expect: {code: 403}}
  - {name: a missing runtime class, object: {apiVersion: v1, kind: Pod, metadata: {name: b}, spec: {runtimeClassName: none, containers: *containers}}, expect: {code: 403}}
  - name: the default storage class
    object: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
    expect: {object: {spec: {storageClassName: disk}}}

  - name: two limits exceeded, in map order
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: big, namespace: small}
      spec: {containers: [{name: main, image: example.com/a:1, resources: {limits: {cpu: "2", memory: 2Gi}}}]}
    expect: {code: 403, messageContains: maximum cpu usage}
  - {name: what was there counts, object: {apiVersion: v1, kind: ConfigMap, metadata: {name: second, namespace: small}}, expect: {messageContains: exceeded quota}}
  - {name: one Pod, object: {apiVersion: v1, kind: Pod, metadata: {name: a, namespace: small}, spec: {containers: *containers}}}
  - {name: two Pods, object: {apiVersion: v1, kind: Pod, metadata: {name: b, namespace: small}, spec: {containers: *containers}}}
  - name: a third is too many
    object: &third {apiVersion: v1, kind: Pod, metadata: {name: c, namespace: small}, spec: {containers: *containers}}
    expect: {messageContains: "used: limits.cpu=800m"}
  - {name: until one goes, verb: delete, target: {apiVersion: v1, kind: Pod, namespace: small, name: a}}
  - {name: and makes room, object: *third}
  - {name: any kind can be counted, object: {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: a, namespace: small}}}
  - {name: and run out, object: {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: b, namespace: small}}, expect: {code: 403}}
