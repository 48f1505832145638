# A Namespace as Git holds it: no UID range and no Pod Security labels. OpenShift adds both.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: logs
  namespace: shop
---
# It needs no security context, since the SCC restricted-v2 fills one in.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.example.com/web:1.4
---
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: web
  namespace: shop
spec:
  to: {kind: Service, name: web}
  tls: {termination: edge}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: logs
  namespace: shop
spec:
  selector:
    matchLabels: {app: logs}
  template:
    metadata:
      labels: {app: logs}
    spec:
      serviceAccountName: logs
      containers:
        - name: collector
          image: registry.example.com/collector:2.0
          securityContext:
            privileged: true
