# For kube-apiserver's --authorization-config, in place of --authorization-mode=Node,RBAC.
apiVersion: apiserver.config.k8s.io/v1
kind: AuthorizationConfiguration
authorizers:
  - {type: Node, name: node}
  - {type: RBAC, name: rbac}
  # Last, so that nothing which RBAC allows waits for it.
  - type: Webhook
    name: kubeverdict
    webhook:
      connectionInfo:
        type: KubeConfigFile
        kubeConfigFile: /etc/kubernetes/kubeverdict.kubeconfig
      subjectAccessReviewVersion: v1
      matchConditionSubjectAccessReviewVersion: v1
      matchConditions:
        - expression: has(request.resourceAttributes) && request.resourceAttributes.verb in ['list', 'watch', 'deletecollection']
        - expression: has(request.resourceAttributes) && (has(request.resourceAttributes.fieldSelector) || has(request.resourceAttributes.labelSelector))
      failurePolicy: NoOpinion
      timeout: 3s
      # How long a revoked grant, and a new one, may go unnoticed.
      authorizedTTL: 30s
      unauthorizedTTL: 5s
