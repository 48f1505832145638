apiVersion: kubeverdict/v1
kind: Test
description: lists and deletes by selector
cluster:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {tier: web}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: b, labels: {tier: db}}}
steps:
  - name: a list holds what is selected
    verb: list
    target: {apiVersion: v1, kind: ConfigMap}
    labelSelector: tier=web
    expect: {object: {items: [{metadata: {name: a}}]}}
  - name: a field that cannot be selected by
    verb: list
    target: {apiVersion: v1, kind: ConfigMap}
    fieldSelector: data.x=1
    expect: {code: 400}
  - name: a stranger cannot watch
    as: stranger
    verb: watch
    target: {apiVersion: v1, kind: ConfigMap}
    expect: {code: 403}
  - verb: deletecollection
    target: {apiVersion: v1, kind: ConfigMap}
    labelSelector: tier=db
  - verb: get
    target: {apiVersion: v1, kind: ConfigMap, name: b}
    expect: {code: 404}
