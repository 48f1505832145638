# Whoever may create a Pod may run it as any ServiceAccount of the namespace, and
# so read any Secret there. This policy asks the authorizer whether they may.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: borrowed-account
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    # A real cluster would put the same validations on workloads, whose Pods these controllers create.
    - name: not-a-controller
      expression: "!('system:serviceaccounts:kube-system' in request.userInfo.groups)"
  variables:
    - name: account
      expression: object.spec.serviceAccountName
  validations:
    - expression: >-
        variables.account == 'default' ||
        authorizer.group('').resource('serviceaccounts').namespace(request.namespace).name(variables.account).check('use').allowed()
      messageExpression: "'you may not use the ServiceAccount ' + variables.account"
      reason: Forbidden
    - expression: >-
        object.spec.?volumes.orValue([]).all(volume, !has(volume.secret) ||
        authorizer.group('').resource('secrets').namespace(request.namespace).name(volume.secret.secretName).check('get').allowed())
      message: you may only mount a Secret that you may read
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: borrowed-account
spec:
  policyName: borrowed-account
  validationActions: [Deny]
