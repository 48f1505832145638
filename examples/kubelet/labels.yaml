apiVersion: kubeverdict/v1
kind: Test
description: which labels a kubelet can give a node
cluster:
  - {apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/os: linux}}}
  - {apiVersion: v1, kind: Node, metadata: {name: n2}}
steps:
  - name: not a restricted one
    as: system:node:n1
    groups: [system:nodes]
    verb: patch
    target: {apiVersion: v1, kind: Node, name: n1}
    patch: {metadata: {labels: {node-restriction.kubernetes.io/tee: "true"}}}
    expect: {allowed: false, code: 403, messageContains: not allowed to modify labels}

  - name: none on another node
    as: system:node:n1
    groups: [system:nodes]
    verb: patch
    target: {apiVersion: v1, kind: Node, name: n2}
    patch: {metadata: {labels: {example.com/tee: "true"}}}
    expect: {allowed: false, code: 403}

  - name: but any unreserved one on its own, so trust none of those
    as: system:node:n1
    groups: [system:nodes]
    verb: patch
    target: {apiVersion: v1, kind: Node, name: n1}
    patch: {metadata: {labels: {example.com/tee: "true"}}}
    expect:
      object: {metadata: {labels: {example.com/tee: "true"}}}
