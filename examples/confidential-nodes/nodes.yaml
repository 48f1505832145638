{apiVersion: v1, kind: Node, metadata: {name: amd}}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata: {name: amd, namespace: openshift-nfd, labels: {nfd.node.kubernetes.io/node-name: amd}}
spec: {features: {attributes: {cpu.security: {elements: {sev.snp.enabled: "true"}}}}}
---
{apiVersion: v1, kind: Node, metadata: {name: arm}}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata: {name: arm, namespace: openshift-nfd, labels: {nfd.node.kubernetes.io/node-name: arm}}
spec: {features: {attributes: {cpu.security: {elements: {}}}}}
---
{apiVersion: v1, kind: Node, metadata: {name: intel}}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata: {name: intel, namespace: openshift-nfd, labels: {nfd.node.kubernetes.io/node-name: intel}}
spec: {features: {attributes: {cpu.security: {elements: {sgx.enabled: "true"}}}}}
