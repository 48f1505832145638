# yaml-language-server: $schema=../../docs/test.schema.json
apiVersion: kubeverdict/v1
kind: Test
description: a Pod gets no account or Secret that its author may not have
cluster: [cluster]
steps:
  - name: an intern cannot borrow the account
    as: intern
    object: &as-billing
      apiVersion: v1
      kind: Pod
      metadata: {name: borrower, namespace: shop}
      spec:
        serviceAccountName: billing
        containers: &containers [{name: main, image: example.com/shell:1}]
    expect: {deniedBy: borrowed-account, messageContains: may not use the ServiceAccount billing}

  - name: nor mount the Secret
    as: intern
    object: &with-bank
      apiVersion: v1
      kind: Pod
      metadata: {name: reader, namespace: shop}
      spec:
        containers: *containers
        volumes: [{name: scratch, emptyDir: {}}, {name: bank, secret: {secretName: bank}}]
    expect: {deniedBy: borrowed-account, messageContains: only mount a Secret}

  - {name: an accountant can use the account, as: accountant, object: *as-billing, dryRun: true}
  - {name: and the Secret, as: accountant, object: *with-bank}

  - name: a controller is exempt
    as: system:serviceaccount:kube-system:replicaset-controller
    object: *as-billing
